/* Why a request gets no value. It travels as Data of the type NDN_CONTENT_ERROR, because some clients ignore
 * Nacks: {"error": MESSAGE, "code": WORD}. */
#ifndef ENGINE_NAMED_REFUSAL_H
#define ENGINE_NAMED_REFUSAL_H

#include <spate.h>

#include "engine/ndn/tlv.h"

enum refusal {
    REFUSAL_NONE,
    REFUSAL_FAILED,      /* the function could not make a result of its input */
    REFUSAL_INVALID,     /* the request makes no sense */
    REFUSAL_UNTRUSTED,   /* its signature does not satisfy the consumer */
    REFUSAL_GONE,        /* the element is no longer retained */
    REFUSAL_PRIVATE,     /* it is only for the stream's readers */
    REFUSAL_NO_KEY,      /* the node that would compute it is not one of them */
    REFUSAL_NO_CODE,     /* the node has no signed code of that name */
    REFUSAL_BUSY,        /* the node is at a limit */
    REFUSAL_NO_ROUTE,    /* the node knows of no such stream */
    REFUSAL_UNREACHABLE, /* a connection on the way is down */
    REFUSAL_TIMEOUT,     /* nothing came in time */
};

/* Whether the same request may well be answered later. */
static inline bool refusal_may_pass(enum refusal refusal)
{
    return refusal >= REFUSAL_BUSY;
}

/* Whether another node could compute what this one would not. */
static inline bool refusal_is_of_node(enum refusal refusal)
{
    return refusal == REFUSAL_NO_KEY || refusal == REFUSAL_NO_CODE || refusal == REFUSAL_BUSY;
}

/* A value as JSON, or a refusal with its message. Zero is an empty value. */
struct answer {
    enum refusal refusal;
    struct buffer text;
};

void answer_set(struct answer *answer, enum refusal refusal, spate_string text);
void answer_refuse(struct answer *answer, enum refusal refusal, const char *format, ...) PRINTF_LIKE(3);
void answer_fini(struct answer *answer);

/* A value from elsewhere may be anything. This makes it one line of JSON, or REFUSAL_FAILED. */
void answer_make_json_line(struct answer *answer);

void refusal_append(struct buffer *content, enum refusal refusal, spate_string message);

/* Content of another form is REFUSAL_FAILED. */
void refusal_parse(spate_string content, struct answer *answer);

#endif
