/* A batch as bytes, between runners and in sealed files. Its buffers are copied as they lie. */
#ifndef ENGINE_DATA_PACKING_H
#define ENGINE_DATA_PACKING_H

#include <spate.h>

size_t batch_packed_size(const spate_batch *batch);
void batch_pack(const spate_batch *batch, char *at);

/* Takes a batch off the front of `rest`, checking every size and offset. The caller drops `*result` on
 * failure too. */
bool batch_unpack(spate_string *rest, spate_batch **result);

/* Copies the first bytes of `rest` and takes them off it, if it has that many. */
bool take_bytes(spate_string *rest, void *target, size_t size);

#endif
