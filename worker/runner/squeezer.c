#include "worker/runner/squeezer.h"

#include "engine/base/memory.h"

enum {
    LEVEL = 1,
    LEAST_BYTES = 256, /* so punctuations and credit go as they are */
    LEAST_GAIN = 16,   /* one part in so many pays for the receiver's work */
};

void squeezer_fini(struct squeezer *squeezer)
{
    ZSTD_freeCCtx(squeezer->compressor);
    ZSTD_freeDCtx(squeezer->expander);
}

size_t squeezer_compress(struct squeezer *squeezer, spate_string bytes, char *room)
{
    if (bytes.size < LEAST_BYTES)
        return 0;
    if (!squeezer->compressor && !(squeezer->compressor = ZSTD_createCCtx()))
        memory_exhausted(bytes.size);
    size_t size = ZSTD_compressCCtx(squeezer->compressor, room, bytes.size - bytes.size / LEAST_GAIN,
                                    bytes.data, bytes.size, LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

size_t squeezer_expand(struct squeezer *squeezer, spate_string bytes, char *room, size_t room_size)
{
    if (!squeezer->expander && !(squeezer->expander = ZSTD_createDCtx()))
        memory_exhausted(room_size);
    size_t size = ZSTD_decompressDCtx(squeezer->expander, room, room_size, bytes.data, bytes.size);
    return ZSTD_isError(size) ? 0 : size;
}
