/* Checks and walks JSON text in place, without building a tree. Whether it is UTF-8 is the caller's concern.
 */
#ifndef ENGINE_DATA_JSON_H
#define ENGINE_DATA_JSON_H

#include <endian.h>
#include <spate.h>

#include "engine/base/buffer.h"

enum {
    JSON_MAX_DEPTH = 512 /* arrays and objects nested deeper count as invalid */
};

static inline const char *json_skip_space(const char *at, const char *end)
{
    while (at < end && (unsigned char)*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r'))
        at++;
    return at;
}

/* The first byte that cannot stand for itself in a string (a quote, backslash or control), or `end`. */
static inline const char *json_skip_plain(const char *at, const char *end)
{
    const uint64_t ones = 0x0101010101010101U;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        /* A subtraction borrows where a byte is below the bound. Only the lowest borrow is to be trusted. */
        uint64_t borrows = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t found = borrows & ~word & ones * 0x80;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    return at;
}

/* Each returns the end of what starts exactly at `at`, or NULL if that is not valid. */
const char *json_skip_value(const char *at, const char *end);
const char *json_skip_string(const char *at, const char *end, bool *has_escapes);

/* Whether the text is one value, with or without white space around it. */
bool json_is_valid(spate_string text);

/* A member of the object, or an element of the array, that `text` holds. False if there is none. Of members
 * with the same name, the last counts. */
bool json_find_member(spate_string text, spate_string name, spate_string *value);
bool json_find_element(spate_string text, uint64_t index, spate_string *value);

/* Visits the members of the object that `text` holds, as far as it is valid. Names come with their quotes. */
void json_visit_members(spate_string text,
                        void (*visit)(void *context, spate_string name, spate_string value), void *context);

/* Appends what a valid string, given with its quotes, stands for. Half a surrogate pair becomes U+FFFD,
 * except that with `as_bytes` the escapes of json_append_bytes are undone. */
void json_append_unescaped(struct buffer *buffer, spate_string quoted, bool as_bytes);

/* Appends UTF-8 text as a string, with its quotes. */
void json_append_string(struct buffer *buffer, spate_string text);

/* Likewise, with each byte that is not UTF-8 as one of \udc80 to \udcff, so that text stays readable and
 * nothing is lost. Python calls this surrogateescape. */
void json_append_bytes(struct buffer *buffer, spate_string bytes);

/* Appends one value of a column, on one line. */
void json_append_value(struct buffer *buffer, const spate_column *column, uint32_t row);

#endif
