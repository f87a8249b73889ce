/* Pages through a topology's log. */
#ifndef CLI_SHARED_LOG_READER_H
#define CLI_SHARED_LOG_READER_H

#include "cli/shared/remote.h"

struct log_reader {
    bool follows; /* to the topology's end, also across restarts of the coordinator */
    void (*print)(const void *context, const Spate__LogChunk *chunk);
    const void *context;
    uint64_t skipped_bytes; /* a result: what the log's limit dropped before it could be read */
};

int log_read(struct log_reader *reader, struct client *client, const Spate__Target *target,
             struct error *error) MUST_CHECK;

/* As it is, except that on a terminal its control characters are escaped. */
void log_print_chunk(const Spate__LogChunk *chunk, FILE *stream);

#endif
