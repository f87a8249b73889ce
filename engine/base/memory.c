#include "engine/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void memory_exhausted(size_t size)
{
    fprintf(stderr, "spate: out of memory (%zu more bytes were needed)\n", size);
    abort();
}

void *memory_new(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        memory_exhausted(count * size);
    return memory;
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    void *resized = reallocarray(memory, count ? count : 1, size ? size : 1);
    if (!resized)
        memory_exhausted(count * size);
    return resized;
}

void *memory_copy(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, 1, size);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *string_copy(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

int string_order(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

char *string_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        memory_exhausted(strlen(format));
    return text;
}

void *memory_grow_by_one(void *array, size_t count, size_t size)
{
    /* The capacity is implied: the least power of two that holds `count`. */
    if (!array || (count & (count - 1)) == 0)
        array = memory_resize(array, count ? count * 2 : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void memory_close_gap(void *array, size_t count, size_t index, size_t size)
{
    assert(index < count);
    char *gap = (char *)array + index * size;
    memmove(gap, gap + size, (count - index - 1) * size);
}

struct arena_block {
    struct arena_block *older;
    max_align_t bytes[];
};

void *arena_new(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
        memory_exhausted(SIZE_MAX);
    struct arena_block *block = memory_new(1, sizeof *block + total);
    block->older = arena->newest;
    arena->newest = block;
    return block->bytes;
}

char *arena_string(struct arena *arena, const char *text, size_t size)
{
    char *copy = arena_new(arena, size + 1, 1);
    if (size)
        memcpy(copy, text, size);
    return copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_string(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = arena_new(arena, size, 1);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void arena_fini(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
