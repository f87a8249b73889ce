#include "worker/runner/capacity.h"

#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"

enum {
    MAX_FILE_BYTES = 64 << 10
};

static uint64_t read_limit(const char *path)
{
    struct buffer text = {0};
    uint64_t limit =
        file_read(path, MAX_FILE_BYTES, &text, NULL) ? 0 : strtoull(buffer_text(&text), NULL, 10);
    buffer_fini(&text);
    return limit ? limit : UINT64_MAX; /* "max" */
}

/* Shortens `group` as it goes up. In a container only the last few folders may be there, or just the top. */
static uint64_t lowest_limit(const char *root, const char *mount, char *group, const char *file)
{
    for (uint64_t lowest = UINT64_MAX;;) {
        char *path = string_format("%s/sys/fs/cgroup%s%s/%s", root, mount, group, file);
        uint64_t limit = read_limit(path);
        free(path);
        lowest = MIN_OF(lowest, limit);
        char *slash = strrchr(group, '/');
        if (!slash)
            return lowest;
        *slash = '\0';
    }
}

/* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
static uint64_t limit_of_line(const char *root, char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line)
        return UINT64_MAX;
    if (!*controllers)
        return lowest_limit(root, "", line, "memory.max");
    return strstr(controllers, "memory") ? lowest_limit(root, "/memory", line, "memory.limit_in_bytes")
                                         : UINT64_MAX;
}

uint64_t capacity_bytes(const char *root)
{
    uint64_t capacity = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    char *path = string_format("%s/proc/self/cgroup", root);
    struct buffer text = {0};
    if (file_read(path, MAX_FILE_BYTES, &text, NULL) == 0) {
        buffer_append_byte(&text, '\0');
        for (char *rest = text.data; rest;) {
            uint64_t limit = limit_of_line(root, strsep(&rest, "\n"));
            capacity = MIN_OF(capacity, limit);
        }
    }
    buffer_fini(&text);
    free(path);
    return capacity;
}
