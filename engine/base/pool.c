#include "engine/base/pool.h"

#include <pthread.h>

enum {
    SMALLEST_BLOCK = 128,
    LARGEST_POOLED_BLOCK = 2 << 20,
    SHELF_COUNT = 29, /* 128, 192, 256, 384, ... LARGEST_POOLED_BLOCK */
    MAX_SHELF_BYTES = 4 << 20,
};

struct block {
    struct block *next;
    size_t size;
    max_align_t bytes[];
};

struct shelf {
    _Alignas(64) pthread_mutex_t lock;
    struct block *top;
    size_t bytes;
};

static struct shelf shelves[SHELF_COUNT] = {[0 ... SHELF_COUNT - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static bool is_pooled(size_t size)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    /* Recycling would hide overruns and uses after free, and the shelves' locks would hide races. */
    (void)size;
    return false;
#else
    return size <= LARGEST_POOLED_BLOCK;
#endif
}

/* Sizes go up in halves of a power of two, so a full column and its padding waste at most a third. */
static struct shelf *find_shelf(size_t size, size_t *rounded)
{
    size_t last_byte = MAX_OF(size, SMALLEST_BLOCK) - 1;
    unsigned shift = 62 - (unsigned)__builtin_clzll(last_byte);
    size_t halves = (last_byte >> shift) + 1; /* 3 or 4 */
    *rounded = halves << shift;
    return &shelves[2 * (shift - 5) + halves - 4];
}

void *pool_take(size_t size)
{
    struct block *block = NULL;
    if (is_pooled(size)) {
        struct shelf *shelf = find_shelf(size, &size);
        pthread_mutex_lock(&shelf->lock);
        block = shelf->top;
        if (block) {
            shelf->top = block->next;
            shelf->bytes -= size;
        }
        pthread_mutex_unlock(&shelf->lock);
    }
    if (!block) {
        block = memory_resize(NULL, 1, sizeof *block + size);
        block->size = size;
    }
    return block->bytes;
}

void pool_return(void *bytes)
{
    if (!bytes)
        return;
    struct block *block = CONTAINER_OF(bytes, struct block, bytes);
    if (is_pooled(block->size)) {
        size_t size;
        struct shelf *shelf = find_shelf(block->size, &size);
        pthread_mutex_lock(&shelf->lock);
        if (shelf->bytes + size <= MAX_SHELF_BYTES) {
            block->next = shelf->top;
            shelf->top = block;
            shelf->bytes += size;
            block = NULL;
        }
        pthread_mutex_unlock(&shelf->lock);
    }
    free(block);
}

size_t pool_block_size(const void *bytes)
{
    return CONTAINER_OF(bytes, const struct block, bytes)->size;
}
