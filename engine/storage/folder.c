/* Storage in a file system. What is made is private to its user, unless its folder is in shared storage and
 * is setgid: then it is shared with that folder's group, so that coordinators and workers may run as
 * different users. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/entropy.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/storage/request.h"

/* For a call that has just failed. */
static int problem_from_errno(void)
{
    switch (errno) {
    case ENOENT:
    case ENOTDIR:
        return STORAGE_ABSENT;
    case EACCES:
    case EPERM:
    case EROFS:
    case EISDIR:
    case ENOTEMPTY:
    case ENAMETOOLONG:
        return STORAGE_REFUSAL;
    default:
        return STORAGE_OUTAGE;
    }
}

static int fail(const char *verb, const char *path, struct error *error)
{
    int problem = problem_from_errno();
    error_format_errno(error, "cannot %s %s", verb, path);
    return problem;
}

static bool is_for_group(const struct storage_request *request, const char *path)
{
    const char *root = request->shared_root;
    if (!root || strncmp(path, root, strlen(root)) != 0)
        return false;
    char *copy = string_copy(path);
    struct stat folder;
    bool is_shared = stat(dirname(copy), &folder) == 0 && (folder.st_mode & S_ISGID);
    free(copy);
    return is_shared;
}

static mode_t file_mode(const struct storage_request *request)
{
    return is_for_group(request, request->address) ? 0660 : 0600;
}

static int make_one_folder(const struct storage_request *request, const char *path, struct error *error)
{
    if (access(path, F_OK) == 0)
        return 0;
    if (mkdir(path, 0700) != 0)
        return errno == EEXIST ? 0 : fail("make the folder", path, error);
    if (is_for_group(request, path) && chmod(path, S_ISGID | 0770) != 0)
        return fail("share the folder", path, error);
    return file_sync_parent(path, error) ? STORAGE_OUTAGE : 0;
}

static int make_folder(const struct storage_request *request, struct error *error)
{
    char *partial = string_format("%s/", request->address);
    int status = 0;
    for (char *slash = strchr(partial + 1, '/'); slash && status == 0; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        status = make_one_folder(request, partial, error);
        *slash = '/';
    }
    free(partial);
    return status;
}

static int copy_bytes(const char *from, const char *to, mode_t mode, struct error *error)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return fail("read", from, error);
    int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = -1;
    while (target >= 0 && (sent = sendfile(target, source, NULL, 1 << 30)) > 0)
        continue;
    int status = sent < 0 || fchmod(target, mode) || fsync(target) ? fail("write", to, error) : 0;
    if (target >= 0)
        close(target);
    close(source);
    return status;
}

/* A link keeps the file's mode, which a group may be unable to read. */
static bool may_link(const struct storage_request *request, const struct stat *source)
{
    return !is_for_group(request, request->address) || (source->st_mode & S_IRGRP);
}

static int copy(const struct storage_request *request, struct error *error)
{
    const char *from = request->source, *to = request->address;
    struct stat source, present;
    if (stat(from, &source) != 0)
        return fail("read", from, error);
    if (stat(to, &present) == 0 && present.st_dev == source.st_dev && present.st_ino == source.st_ino)
        return 0;
    char *draft = string_format("%s.%016" PRIx64, to, entropy_next());
    int status = may_link(request, &source) && link(from, draft) == 0
                     ? 0
                     : copy_bytes(from, draft, file_mode(request), error);
    if (status == 0 && rename(draft, to) != 0)
        status = fail("write", to, error);
    unlink(draft);
    free(draft);
    return status;
}

static int list_entry(const struct storage_request *request, DIR *folder, const char *name,
                      struct error *error)
{
    struct stat found;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return 0;
    if (fstatat(dirfd(folder), name, &found, 0) != 0)
        return errno == ENOENT ? 0 : fail("read", request->address, error);
    struct storage_entry entry = {string_copy(name), (uint64_t)found.st_size, S_ISDIR(found.st_mode)};
    return request_add_entry(request, entry, error);
}

static int list(const struct storage_request *request, struct error *error)
{
    DIR *folder = opendir(request->address);
    if (!folder)
        return fail("read", request->address, error);
    int status = 0;
    while (status == 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? fail("read", request->address, error) : 0;
            break;
        }
        status = list_entry(request, folder, entry->d_name, error);
    }
    closedir(folder);
    return status;
}

static int read_file(const struct storage_request *request, struct error *error)
{
    int status = file_read(request->address, request->size, request->content, error);
    return status == ERROR_FAILED ? problem_from_errno() : status;
}

static int write_file(const struct storage_request *request, struct error *error)
{
    const char *path = request->address;
    return file_replace(path, request->bytes, request->size, file_mode(request), error) ? problem_from_errno()
                                                                                        : 0;
}

int folder_try(const struct storage_request *request, struct error *error)
{
    const char *path = request->address;
    switch (request->kind) {
    case REQUEST_FIND:
        return access(path, F_OK) ? fail("reach", path, error) : 0;
    case REQUEST_READ:
        return read_file(request, error);
    case REQUEST_LIST:
        return list(request, error);
    case REQUEST_WRITE:
        return write_file(request, error);
    case REQUEST_COPY:
        return copy(request, error);
    case REQUEST_REMOVE:
        return remove(path) ? fail("remove", path, error) : 0;
    default:
        return make_folder(request, error);
    }
}
