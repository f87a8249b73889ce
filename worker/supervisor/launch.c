#include "worker/supervisor/launch.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/named/ledger.h"
#include "engine/topology/plan.h"
#include "worker/supervisor/probe.h"

enum {
    OUTPUT_FOLDER_MODE = 0777 /* less the umask, as a sink makes it */
};

/* Shortens `path` to what must be let through, and returns false if this machine lacks it; then the stage is
 * not placed here. A file needs its folder, since a sink keeps a side file there. */
static bool reach_for_writing(char *path)
{
    if (*path && path[strlen(path) - 1] == '/')
        return mkdir(path, OUTPUT_FOLDER_MODE) == 0 || errno == EEXIST;
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return true;
    return cut_to_folder(path) && access(path, F_OK) == 0;
}

static int add_line(struct buffer *list, const char *path, const char *shown, struct error *error)
{
    if (path && strchr(path, '\n'))
        return error_set(error, ERROR_FAILED, "a launcher cannot be given a path with a line break: %s",
                         shown);
    if (path)
        buffer_printf(list, "%s%s", list->size ? "\n" : "", path);
    return 0;
}

static int list_paths(const struct launch *launch, Spate__LocalPath__Use use, struct buffer *list,
                      struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < launch->path_count && status == 0; i++) {
        char *path;
        if (launch->paths[i]->use != use || launch->paths[i]->is_spool || launch->paths[i]->needs_node ||
            local_path_resolve(launch->paths[i], &path, NULL) != 0)
            continue; /* the runner will say which variable is not set */
        if (launch->paths[i]->is_watched)
            cut_to_folder(path); /* a file that is let through by itself would never be seen replaced */
        if (use == SPATE__LOCAL_PATH__USE__READ ? cut_to_search_start(path, F_OK) : reach_for_writing(path))
            status = add_line(list, path, launch->paths[i]->path, error);
        free(path);
    }
    return status;
}

/* The one that holds the topology's spools, or NULL. */
static const char *spool_folder(const struct launch *launch, struct arena *arena)
{
    for (size_t i = 0; launch->worker_folder && i < launch->path_count; i++) {
        if (launch->paths[i]->is_spool) {
            char *path = arena_format(arena, "%s/%s", launch->worker_folder, launch->paths[i]->path);
            return cut_to_folder(path) ? path : NULL;
        }
    }
    return NULL;
}

static int list_streams(const struct launch *launch, struct buffer *list, struct error *error)
{
    int status = 0;
    for (size_t i = 0; launch->stream_root && i < launch->path_count && status == 0; i++) {
        if (!launch->paths[i]->stream)
            continue;
        char *folder = ledger_folder(launch->stream_root, launch->paths[i]->stream);
        if (!(status = folder_make(folder, 0700, error)))
            status = add_line(list, folder, folder, error);
        free(folder);
    }
    return status;
}

struct variable {
    const char *name, *value;
};

static bool is_among(const char *entry, const struct variable *variables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(variables[i].name);
        if (strncmp(entry, variables[i].name, size) == 0 && entry[size] == '=')
            return true;
    }
    return false;
}

static char **extend_environment(const struct variable *variables, size_t count, struct arena *arena)
{
    size_t inherited = 0;
    while (environ[inherited])
        inherited++;
    char **environment = arena_new(arena, inherited + count + 1, sizeof *environment), **end = environment;
    for (size_t i = 0; i < inherited; i++) {
        if (!is_among(environ[i], variables, count))
            *end++ = environ[i];
    }
    for (size_t i = 0; i < count; i++)
        *end++ =
            arena_format(arena, "%s=%s", variables[i].name, variables[i].value ? variables[i].value : "");
    return environment;
}

int launch_environment(const struct launch *launch, const char *program, struct arena *arena,
                       char ***environment, struct error *error)
{
    struct buffer read = {0}, written = {0}, streams = {0}, hidden = {0};
    const char *spools = spool_folder(launch, arena);
    bool has_failed = (launch->copy_folder && folder_make(launch->copy_folder, 0700, error)) ||
                      (spools && folder_make(spools, 0700, error)) ||
                      list_paths(launch, SPATE__LOCAL_PATH__USE__READ, &read, error) ||
                      list_paths(launch, SPATE__LOCAL_PATH__USE__WRITE, &written, error) ||
                      list_streams(launch, &streams, error) ||
                      add_line(&hidden, launch->key_path, launch->key_path, error) ||
                      add_line(&hidden, launch->snapshot_key_path, launch->snapshot_key_path, error) ||
                      add_line(&hidden, launch->worker_folder, launch->worker_folder, error);
    const struct variable variables[] = {
        {"SPATE_CONFIG", launch->config},
        {"SPATE_PROGRAM", program},
        {"SPATE_LIBRARY_FOLDER", launch->library_folder},
        {"SPATE_COPY_FOLDER", launch->copy_folder},
        {"SPATE_SPOOL_FOLDER", spools},
        {"SPATE_STREAM_FOLDERS", buffer_text(&streams)},
        {"SPATE_READ_PATHS", buffer_text(&read)},
        {"SPATE_WRITE_PATHS", buffer_text(&written)},
        {"SPATE_PRIVATE_PATHS", buffer_text(&hidden)},
    };
    *environment = extend_environment(variables, COUNT_OF(variables), arena);
    buffer_fini(&read);
    buffer_fini(&written);
    buffer_fini(&streams);
    buffer_fini(&hidden);
    return has_failed ? ERROR_FAILED : 0;
}
