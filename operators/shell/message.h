/* The messages of a script: a JSON object, then a line that says "end". */
#ifndef OPERATORS_SHELL_MESSAGE_H
#define OPERATORS_SHELL_MESSAGE_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "operators/common/json_values.h"

enum {
    MULTILANG_MAX_MESSAGE_BYTES = 64 << 20
};

enum multilang_command {
    MULTILANG_EMIT,
    MULTILANG_ACK,
    MULTILANG_FAIL,
    MULTILANG_SYNC,
    MULTILANG_LOG,
    MULTILANG_ERROR,
    MULTILANG_METRICS,
    MULTILANG_PID,
};

/* Its members are valid JSON, or empty where they are absent or null. */
struct multilang_message {
    enum multilang_command command;
    spate_string whole;
    spate_string id, tuple, stream, task, anchors, need_task_ids, text, level, name, params;
};

/* Divides a script's output into messages. Zero is valid. Append to `bytes` after multilang_reader_compact.
 */
struct multilang_reader {
    struct buffer bytes;
    size_t start, line_start, scanned;
};

/* The text of the next message, which lasts until the reader is compacted. False if none is complete. */
bool multilang_reader_next(struct multilang_reader *reader, spate_string *text);
void multilang_reader_compact(struct multilang_reader *reader);

/* Returns NULL, or what is wrong, which completes "a message that ...". The message refers to `text` or to
 * `storage`. */
const char *multilang_parse(spate_string text, struct buffer *storage, struct multilang_message *message);

#endif
