#include "cli/shared/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"

char *registry_path(const char *name)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        return string_format("%s/spate/%s", state, name);
    if (!home || !*home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    return string_format("%s/.local/state/spate/%s", home, name);
}

/* The entry gets its name only once it is locked and written, or a reader would take it for a dead one. */
static int publish(struct registration *registration, const char *folder, const char *key_path,
                   struct error *error)
{
    char *draft = string_format("%s/.XXXXXX", folder);
    char *path = string_format("%s/%020" PRId64 "-%d", folder, clock_steady_ns(), (int)getpid());
    int descriptor = mkostemp(draft, O_CLOEXEC), status = 0;
    if (descriptor >= 0 && flock(descriptor, LOCK_EX) == 0 &&
        file_write_all(descriptor, key_path, strlen(key_path)) == 0 && rename(draft, path) == 0) {
        *registration = (struct registration){path, descriptor};
    } else {
        status = error_from_errno(error, "cannot write in %s", folder);
        if (descriptor >= 0) {
            unlink(draft);
            close(descriptor);
        }
        free(path);
    }
    free(draft);
    return status;
}

int registry_add(const char *key_path, struct registration *registration, struct error *error)
{
    char *folder = registry_path("running");
    int status = folder_make(folder, 0700, error);
    if (!status)
        status = publish(registration, folder, key_path, error);
    free(folder);
    return status;
}

void registry_remove(struct registration *registration)
{
    if (!registration->path)
        return;
    unlink(registration->path);
    close(registration->descriptor);
    free(registration->path);
    registration->path = NULL;
}

/* What the entry holds if its process lives. Otherwise the entry is removed. */
static char *read_entry(const char *folder, const char *name)
{
    char *path = string_format("%s/%s", folder, name), *key_path = NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        char text[PATH_MAX + 1] = {0};
        if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
            unlink(path);
        else if (read(descriptor, text, PATH_MAX) > 0)
            key_path = string_copy(text);
        close(descriptor);
    }
    free(path);
    return key_path;
}

char *registry_find(size_t *running_count)
{
    char *folder = registry_path("running"), *newest = NULL;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    *running_count = 0;
    for (int i = 0; i < count; i++) {
        char *key_path = entries[i]->d_name[0] == '.' ? NULL : read_entry(folder, entries[i]->d_name);
        if (key_path) {
            free(newest);
            newest = key_path;
            ++*running_count;
        }
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return newest;
}
