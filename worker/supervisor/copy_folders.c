#include "worker/supervisor/copy_folders.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"

char *copy_folder_path(const char *root, uint64_t topology, const char *config)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%" PRIu64 "%s", root, topology, config ? "/for-" : "");
    for (const char *at = config; at && *at; at++) {
        if (*at == '/' || *at == '%')
            buffer_printf(&path, "%%%02X", (unsigned)*at);
        else
            buffer_append_byte(&path, *at);
    }
    buffer_append_byte(&path, '\0');
    return path.data;
}

static void remove_in_pool(uv_work_t *work)
{
    folder_remove(work->data);
}

static void on_removed(uv_work_t *work, int status)
{
    (void)status;
    free(work->data);
    free(work);
}

void copy_folder_remove(uv_loop_t *loop, const char *root, uint64_t topology)
{
    uv_work_t *work = memory_new(1, sizeof *work);
    work->data = copy_folder_path(root, topology, NULL);
    uv_queue_work(loop, work, remove_in_pool, on_removed);
}

void copy_folders_keep(uv_loop_t *loop, const char *root, const uint64_t *topologies, size_t count)
{
    DIR *listing = opendir(root);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *end;
        uint64_t topology = strtoull(entry->d_name, &end, 10);
        size_t index = 0;
        while (index < count && topologies[index] != topology)
            index++;
        if (index == count && isdigit((unsigned char)entry->d_name[0]) && !*end)
            copy_folder_remove(loop, root, topology);
    }
    closedir(listing);
}
