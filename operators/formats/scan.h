/* Finds bytes in text, sixteen at a time. Nothing here reads outside the range that it is given. */
#ifndef OPERATORS_FORMATS_SCAN_H
#define OPERATORS_FORMATS_SCAN_H

#include <endian.h>
#include <spate.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    SCAN_BYTES = 16
};

static inline uint32_t scan_mask_portable(const char *at, char byte)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7fU, ones = 0x0101010101010101U, gather = 0x0002040810204081U;
    uint32_t mask = 0;
    for (int half = 0; half < 2; half++) {
        uint64_t word;
        memcpy(&word, at + 8 * half, sizeof word);
        word = le64toh(word) ^ ones * (unsigned char)byte;
        uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits);
        mask |= (uint32_t)(zeros * gather >> 56) << 8 * half;
    }
    return mask;
}

/* Bit i is set if at[i] is `byte`, for SCAN_BYTES bytes. */
static inline uint32_t scan_mask(const char *at, char byte)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const void *)at), _mm_set1_epi8(byte)));
#else
    return scan_mask_portable(at, byte);
#endif
}

static inline uint32_t scan_mask_of_breaks_or(const char *at, char byte)
{
    return scan_mask(at, byte) | scan_mask(at, '\n') | scan_mask(at, '\r');
}

/* The first CR, LF or `byte`, or else `end`. */
static inline const char *scan_to_break_or(const char *at, const char *end, char byte)
{
    for (; end - at >= SCAN_BYTES; at += SCAN_BYTES) {
        uint32_t mask = scan_mask_of_breaks_or(at, byte);
        if (mask)
            return at + __builtin_ctz(mask);
    }
    while (at < end && *at != byte && *at != '\n' && *at != '\r')
        at++;
    return at;
}

/* What one look at 64 bytes has found, which serves for all the short cells in them. */
struct scan_window {
    const char *end; /* at first, where scanning starts */
    uint64_t found;
};

/* As scan_to_break_or, for one `byte` and an `at` that never goes back. */
static inline const char *scan_on(struct scan_window *window, const char *at, const char *end, char byte)
{
    enum {
        WINDOW_BYTES = 64
    };
    for (;;) {
        if (at < window->end) {
            uint64_t ahead = window->found >> (WINDOW_BYTES - (window->end - at));
            if (ahead)
                return at + __builtin_ctzll(ahead);
            at = window->end;
        }
        if (end - at < WINDOW_BYTES)
            return scan_to_break_or(at, end, byte);
        *window = (struct scan_window){.end = at + WINDOW_BYTES};
#pragma GCC unroll 4
        for (int i = 0; i < WINDOW_BYTES; i += SCAN_BYTES)
            window->found |= (uint64_t)scan_mask_of_breaks_or(at + i, byte) << i;
    }
}

static inline spate_string string_between(const char *start, const char *end)
{
    return (spate_string){start, (size_t)(end - start)};
}

/* Without spaces and tabs at either end. */
static inline spate_string string_trimmed(spate_string text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text.data++, text.size--;
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

#endif
