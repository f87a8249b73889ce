/* Allocation of bounded amounts. These end the process when memory runs out: under Linux's overcommit the
 * kernel would do so before malloc failed, and the cluster treats it as any other crash. State, which has no
 * bound, does not use them and reports an error instead. Release with free(). */
#ifndef ENGINE_BASE_MEMORY_H
#define ENGINE_BASE_MEMORY_H

#include <stdlib.h>

#include "engine/base/common.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed. */
void *memory_new(size_t count, size_t size) NEVER_NULL;

/* New bytes are not zeroed. */
void *memory_resize(void *memory, size_t count, size_t size) NEVER_NULL;
void *memory_copy(const void *bytes, size_t size) NEVER_NULL;
char *string_copy(const char *text) NEVER_NULL;
char *string_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* For qsort, of an array of strings: byte order. */
int string_order(const void *one, const void *other);

_Noreturn void memory_exhausted(size_t size);

/* Grows an array, NULL at first, by one zeroed element, and yields that element's address. */
#define ARRAY_PUSH(array, count) \
    ((array) = memory_grow_by_one(array, count, sizeof *(array)), &(array)[(count)++])
void *memory_grow_by_one(void *array, size_t count, size_t size) NEVER_NULL;

/* Removes an element, keeping the order of the rest. */
#define ARRAY_REMOVE(array, count, index) memory_close_gap(array, (count)--, index, sizeof *(array))
void memory_close_gap(void *array, size_t count, size_t index, size_t size);

/* Many allocations that are freed together. Zero is a valid empty arena. */
struct arena {
    struct arena_block *newest;
};

void *arena_new(struct arena *arena, size_t count, size_t size) NEVER_NULL;        /* zeroed */
char *arena_string(struct arena *arena, const char *text, size_t size) NEVER_NULL; /* adds the final zero */
char *arena_text(struct arena *arena, const char *text) NEVER_NULL;
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2) NEVER_NULL;
void arena_fini(struct arena *arena);

#endif
