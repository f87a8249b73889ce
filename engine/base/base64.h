/* Base64 with padding, for amounts below 1 GiB. */
#ifndef ENGINE_BASE_BASE64_H
#define ENGINE_BASE_BASE64_H

#include "engine/base/buffer.h"

/* Both append. Decoding returns whether the text was valid. */
void base64_encode(const void *bytes, size_t size, struct buffer *text);
bool base64_decode(const char *text, size_t size, struct buffer *bytes) MUST_CHECK;

#endif
