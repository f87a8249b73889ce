#include "operators/files/watch.h"

#include <sys/inotify.h>
#include <unistd.h>

enum {
    EVENT_BYTES = 16 << 10,
    MAX_READS = 64, /* so that a folder that never rests cannot hold the task */
    EVENTS = IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR,
};

void watch_init(struct watch *watch)
{
    *watch = (struct watch){.descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
}

void watch_fini(struct watch *watch)
{
    if (watch->descriptor >= 0)
        close(watch->descriptor);
    buffer_fini(&watch->last_folder);
}

void watch_folder_of(struct watch *watch, const char *path)
{
    struct buffer *folder = &watch->last_folder;
    const char *slash = strrchr(path, '/');
    for (; watch->descriptor >= 0 && slash; slash = memrchr(path, '/', (size_t)(slash - path))) {
        size_t size = (size_t)(slash + 1 - path);
        if (folder->size == size && memcmp(folder->data, path, size) == 0)
            return;
        folder->size = 0;
        buffer_append(folder, path, size);
        if (inotify_add_watch(watch->descriptor, buffer_text(folder), EVENTS) >= 0 ||
            !strpbrk(folder->data, "*?["))
            return;
    }
}

bool watch_clear(struct watch *watch)
{
    char events[EVENT_BYTES];
    int reads = 0;
    watch->last_folder.size = 0;
    while (watch->descriptor >= 0 && reads < MAX_READS && read(watch->descriptor, events, sizeof events) > 0)
        reads++;
    return reads > 0;
}
