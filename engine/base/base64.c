#include "engine/base/base64.h"

#include <openssl/evp.h>

void base64_encode(const void *bytes, size_t size, struct buffer *text)
{
    uint8_t *end = (uint8_t *)buffer_reserve(text, size / 3 * 4 + 5);
    text->size += (size_t)EVP_EncodeBlock(end, bytes, (int)size);
}

bool base64_decode(const char *text, size_t size, struct buffer *bytes)
{
    int count = EVP_DecodeBlock((uint8_t *)buffer_reserve(bytes, size), (const uint8_t *)text, (int)size);
    /* OpenSSL counts the padding as zeroes. */
    for (size_t at = size; at > 0 && text[at - 1] == '='; at--)
        count--;
    if (count < 0)
        return false;
    bytes->size += (size_t)count;
    return true;
}
