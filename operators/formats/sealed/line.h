/* The lines of the sealed format. docs/formats.md has the layout. */
#ifndef OPERATORS_FORMATS_SEALED_LINE_H
#define OPERATORS_FORMATS_SEALED_LINE_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "operators/formats/format.h"

#define SEALED_HEADER "spate-sealed "
#define SEALED_PUNCTUATION "keys "
#define SEALED_ROWS "rows "

enum {
    SEALED_VERSION = 1,
    SEALED_MAX_BLOCK_BYTES = 96 << 20,
    SEALED_MAX_LINE_BYTES = SEALED_MAX_BLOCK_BYTES / 3 * 4 + 64,
};

struct sealed_header {
    spate_schema fields;
    bool has_parts;
};

/* Takes the word off the line, if it begins with it. */
bool sealed_line_take(spate_string *line, const char *word);

void sealed_header_append(struct buffer *lines, const struct sealed_header *header);
int sealed_header_parse(spate_string text, struct arena *arena, struct sealed_header *header,
                        struct error *error) MUST_CHECK;

/* Appends the word, and in base64 the content with a checksum, which it adds to `content`. */
void sealed_line_append(struct buffer *lines, const char *word, struct buffer *content);

/* Replaces `content`. False if the text is damaged. */
bool sealed_line_decode(spate_string text, struct buffer *content);

#endif
