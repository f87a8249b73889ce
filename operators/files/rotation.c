#include "operators/files/rotation.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "engine/data/digits.h"
#include "operators/files/listing.h"
#include "operators/files/source.h"

struct folder_entry {
    const char *path;
    uint64_t inode;
};

void rotation_forget(struct rotation *rotation)
{
    free(rotation->entries);
    arena_fini(&rotation->arena);
    *rotation = (struct rotation){.pattern = rotation->pattern};
}

static size_t folder_size(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

size_t rotation_stem_size(const char *path)
{
    size_t size = folder_size(path);
    size += path[size] == '.';
    return size + strcspn(path + size, ".");
}

static void list_folder_of(struct rotation *rotation, const char *path)
{
    size_t size = folder_size(path);
    if (rotation->folder && strlen(rotation->folder) == size && memcmp(rotation->folder, path, size) == 0)
        return;
    rotation_forget(rotation);
    rotation->folder = arena_string(&rotation->arena, path, size);
    DIR *folder = opendir(size ? rotation->folder : ".");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *found = arena_format(&rotation->arena, "%s%s", rotation->folder, entry->d_name);
        *ARRAY_PUSH(rotation->entries, rotation->count) = (struct folder_entry){found, entry->d_ino};
    }
    closedir(folder);
}

/* An overlay can list other inodes than its files have, so those that begin with the name are tried too. */
static const char *find_identity(const struct rotation *rotation, const char *name, struct identity identity,
                                 bool *is_listed)
{
    size_t size = strlen(name);
    *is_listed = false;
    for (size_t i = 0; i < rotation->count; i++) {
        const struct folder_entry *entry = &rotation->entries[i];
        *is_listed |= entry->inode == identity.inode;
        if ((entry->inode == identity.inode || strncmp(entry->path, name, size) == 0) &&
            identity_equals(sight_path(entry->path).identity, identity))
            return entry->path;
    }
    return NULL;
}

char *rotation_find_renamed(struct rotation *rotation, const char *name, struct identity identity)
{
    bool is_listed;
    list_folder_of(rotation, name);
    const char *place = find_identity(rotation, name, identity, &is_listed);
    if (!place && is_listed) { /* it may have been renamed again since */
        rotation_forget(rotation);
        list_folder_of(rotation, name);
        place = find_identity(rotation, name, identity, &is_listed);
    }
    return place ? string_copy(place) : NULL;
}

static bool begins_with_mark(const char *path, const struct file_mark *mark)
{
    int descriptor = source_open_file(path);
    if (descriptor < 0)
        return false;
    bool holds = mark_holds(descriptor, mark);
    close(descriptor);
    return holds;
}

char *rotation_find_copy(struct rotation *rotation, const char *name, const struct file_mark *mark,
                         int64_t modified_ns)
{
    list_folder_of(rotation, name);
    size_t size = strlen(name);
    const char *oldest = NULL;
    int64_t oldest_ns = INT64_MAX;
    for (size_t i = 0; mark->size > 0 && i < rotation->count; i++) {
        const char *path = rotation->entries[i].path;
        if (strncmp(path, name, size) != 0 || listing_covers(rotation->pattern, path))
            continue;
        struct sighting found = sight_path(path);
        if (found.identity.inode && found.modified_ns > modified_ns && found.modified_ns < oldest_ns &&
            begins_with_mark(path, mark)) {
            oldest = path;
            oldest_ns = found.modified_ns;
        }
    }
    return oldest ? string_copy(oldest) : NULL;
}

static bool differ_only_in_numbers(const char *one, const char *other)
{
    while (*one && *other) {
        if (is_digit(*one) && is_digit(*other)) {
            one += strspn(one, "0123456789");
            other += strspn(other, "0123456789");
        } else if (*one++ != *other++) {
            return false;
        }
    }
    return *one == *other;
}

struct generation {
    const char *path;
    int64_t modified_ns;
};

/* Within one tick of the file system's clock, app.log.2 is older than app.log.1. */
static bool is_older(struct generation one, struct generation other)
{
    return one.modified_ns != other.modified_ns ? one.modified_ns < other.modified_ns
                                                : strverscmp(one.path, other.path) > 0;
}

char *rotation_find_next(struct rotation *rotation, const char *name, const char *place)
{
    list_folder_of(rotation, place);
    size_t stem = rotation_stem_size(name);
    struct generation own = {place, sight_path(place).modified_ns}, next = {0};
    for (size_t i = 0; own.modified_ns && strncmp(place, name, stem) == 0 && i < rotation->count; i++) {
        const char *path = rotation->entries[i].path;
        /* Numbers in the stem tell other files: sensor-2.log.1 is not of sensor-1.log. */
        if (strncmp(path, name, stem) != 0 || !differ_only_in_numbers(path + stem, place + stem) ||
            is_digit(path[stem]) || listing_covers(rotation->pattern, path))
            continue;
        struct sighting found = sight_path(path);
        struct generation other = {path, found.modified_ns};
        if (found.identity.inode && is_older(own, other) && (!next.path || is_older(other, next)))
            next = other;
    }
    return next.path ? string_copy(next.path) : NULL;
}
