#include "operators/files/listing.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/data/digits.h"

bool path_is_pattern(const char *path)
{
    return strpbrk(path, "*?[") != NULL;
}

bool listing_covers(const char *path, const char *name)
{
    struct buffer escaped = {0};
    bool covers = strcmp(path, name) == 0 ||
                  fnmatch(pattern_escape_folders(path, &escaped), name, FNM_PATHNAME | FNM_PERIOD) == 0;
    buffer_fini(&escaped);
    return covers;
}

uint64_t listing_split_number(const char *path)
{
    const char *end = path + strlen(path);
    while (end > path && !is_digit(end[-1]) && end[-1] != '/')
        end--;
    const char *start = end;
    while (start > path && is_digit(start[-1]))
        start--;
    uint64_t counter = 0;
    take_digits(start, end, &counter);
    return XXH32(end, strlen(end), XXH32(path, (size_t)(start - path), 0)) + counter;
}

/* A folder that cannot be listed must not pass for an empty one. */
static int stops_listing(const char *path, int problem)
{
    (void)path;
    return problem != ENOENT && problem != ENOTDIR;
}

static int add_matches(struct listing *listing, const char *pattern, struct error *error)
{
    glob_t matches = {0};
    struct buffer escaped = {0};
    int status =
        glob(pattern_escape_folders(pattern, &escaped), GLOB_MARK | GLOB_NOSORT, stops_listing, &matches);
    buffer_fini(&escaped);
    for (size_t i = 0; status == 0 && i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        if (path[strlen(path) - 1] != '/')
            *ARRAY_PUSH(listing->names, listing->count) = string_copy(path);
    }
    globfree(&matches);
    if (status != 0 && status != GLOB_NOMATCH)
        return error_set(error, ERROR_FAILED, "cannot list a folder of %s", pattern);
    if (listing->count > 1)
        qsort(listing->names, listing->count, sizeof *listing->names, string_order);
    return 0;
}

int listing_init(struct listing *listing, const char *path, struct error *error)
{
    struct stat found;
    *listing = (struct listing){0};
    bool exists = strcmp(path, "-") != 0 && stat(path, &found) == 0;
    if (exists && S_ISDIR(found.st_mode))
        return error_set(error, ERROR_INVALID,
                         "%s is a folder; to read the files in it, use a pattern such as %s%s*.csv", path,
                         path, path[strlen(path) - 1] == '/' ? "" : "/");
    if (!exists && path_is_pattern(path))
        return add_matches(listing, path, error);
    *ARRAY_PUSH(listing->names, listing->count) = string_copy(path);
    return 0;
}

void listing_fini(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free(listing->names);
    *listing = (struct listing){0};
}
