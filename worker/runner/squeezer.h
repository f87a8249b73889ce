/* Compresses a lane's frames with zstd. Each stands alone, so none can expand beyond the room that it is
 * given. */
#ifndef WORKER_RUNNER_SQUEEZER_H
#define WORKER_RUNNER_SQUEEZER_H

#include <spate.h>
#include <zstd.h>

/* Zero is a valid one. The two directions share nothing, so each may have a thread. */
struct squeezer {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *expander;
};

void squeezer_fini(struct squeezer *squeezer);

/* `room` has the size of `bytes`. Returns how much of it was used, or 0 if compressing is not worth it. */
size_t squeezer_compress(struct squeezer *squeezer, spate_string bytes, char *room);

/* Returns the size, or 0 if the bytes are damaged or do not fit. */
size_t squeezer_expand(struct squeezer *squeezer, spate_string bytes, char *room, size_t room_size);

#endif
