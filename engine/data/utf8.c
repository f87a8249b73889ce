#include "engine/data/convert.h"

static inline bool is_ascii_block(const char *at)
{
    uint64_t words[4];
    memcpy(words, at, sizeof words);
    return !((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U);
}

/* Whether a character beyond ASCII starts here. `size` gets its length, or that of the bytes which one U+FFFD
 * replaces. The second byte's range rules out overlong forms, surrogates and all above U+10FFFF. */
static inline bool is_character(const unsigned char *at, size_t available, size_t *size)
{
    *size = 1;
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return false;
    size_t wanted = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    unsigned low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    for (; *size < wanted; ++*size, low = 0x80, high = 0xbf) {
        if (*size == available || at[*size] < low || at[*size] > high)
            return false;
    }
    return true;
}

size_t utf8_valid_prefix(spate_string text)
{
    enum {
        BLOCK_BYTES = 32
    };
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t at = 0;
    while (at < text.size) {
        while (text.size - at >= BLOCK_BYTES && is_ascii_block(text.data + at))
            at += BLOCK_BYTES;
        for (size_t stop = MIN_OF(at + BLOCK_BYTES, text.size); at < stop;) {
            size_t size = 1;
            if (bytes[at] >= 0x80 && !is_character(bytes + at, text.size - at, &size))
                return at;
            at += size;
        }
    }
    return at;
}

void utf8_append_repaired(struct buffer *buffer, spate_string text)
{
    while (text.size > 0) {
        size_t valid = utf8_valid_prefix(text), invalid = 0;
        buffer_append(buffer, text.data, valid);
        if (valid < text.size) {
            is_character((const unsigned char *)text.data + valid, text.size - valid, &invalid);
            buffer_append_text(buffer, "\xef\xbf\xbd");
        }
        text.data += valid + invalid;
        text.size -= valid + invalid;
    }
}
