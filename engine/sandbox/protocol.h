/* What a sandbox and its parent say to each other. Both are the same program, so structs cross as they are.
 */
#ifndef ENGINE_SANDBOX_PROTOCOL_H
#define ENGINE_SANDBOX_PROTOCOL_H

#include <spate.h>

#include "engine/base/buffer.h"

enum {
    SANDBOX_CHANNEL = 0, /* the child's descriptor */
    SANDBOX_MAX_MESSAGE_BYTES = 900,
    SANDBOX_READ_BYTES = 64 << 10,
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANDBOX_IS_SANITIZED true
#else
#define SANDBOX_IS_SANITIZED false
#endif

enum note_kind {
    /* From the parent. It begins with these three, in this order. */
    NOTE_LIMITS = 1,
    NOTE_NAME,
    NOTE_CODE,
    NOTE_CALL,
    NOTE_ANSWER,
    NOTE_REFUSAL,

    /* From the child. */
    NOTE_CONFINED,
    NOTE_LOADED,
    NOTE_FETCH,
    NOTE_RESULT,
    NOTE_RAISED,
    NOTE_BROKEN,
};

struct note_header {
    uint32_t kind;
    uint32_t flags; /* of a call */
    uint64_t size;
};

struct note {
    struct note_header header;
    spate_string text;
};

/* Bytes that have arrived, of which the first `taken` have been dealt with. */
struct note_reader {
    struct buffer bytes;
    size_t taken;
};

void note_append(struct buffer *buffer, enum note_kind kind, unsigned flags, spate_string text);

/* False until the next note is whole. Its header is filled in as soon as that is, and is zero before. The
 * text lasts until note_receive. */
bool note_take(struct note_reader *reader, struct note *note);

/* Reads once, and returns what `read` did. */
ptrdiff_t note_receive(struct note_reader *reader, int descriptor);

#endif
