#include "worker/supervisor/probe.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/topology/plan.h"

bool cut_to_folder(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

bool cut_to_search_start(char *path, int access_mode)
{
    while (access(path, access_mode) != 0) {
        if (!strpbrk(path, "*?[") || !cut_to_folder(path))
            return false;
    }
    return true;
}

static int probe_input(char *path, const char *shown, bool is_watched, struct error *error)
{
    if (access(path, R_OK) == 0)
        return 0;
    if (errno != ENOENT || !strpbrk(path, "*?["))
        return error_from_errno(error, "cannot read %s", shown);
    if (is_watched)
        return cut_to_search_start(path, R_OK | X_OK)
                   ? 0
                   : error_set(error, ERROR_FAILED, "cannot list the folder of %s", shown);
    glob_t matches;
    struct buffer escaped = {0};
    int result = glob(pattern_escape_folders(path, &escaped), GLOB_NOSORT, NULL, &matches);
    buffer_fini(&escaped);
    globfree(&matches);
    return result == 0 ? 0 : error_set(error, ERROR_FAILED, "no file matches %s", shown);
}

/* Overwrites `path`. */
static int probe_output(char *path, const char *shown, struct error *error)
{
    if (access(path, W_OK) == 0)
        return 0;
    if (errno == ENOENT && access(dirname(path), W_OK | X_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return error_set(error, ERROR_FAILED, "cannot write %s: its folder does not exist", shown);
    return error_from_errno(error, "cannot write %s", shown);
}

int probe_path(const Spate__LocalPath *local, struct error *error)
{
    if (local->is_spool)
        return 0;
    char *path;
    int status = local_path_resolve(local, &path, error);
    if (status != 0)
        return status;
    if (local->use == SPATE__LOCAL_PATH__USE__READ)
        status = probe_input(path, local->path, local->is_watched, error);
    else
        status = probe_output(path, local->path, error);
    free(path);
    return status;
}
