#include "coordinator/scheduler/sdp/milp.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"

static const char MODULE[] = "lib/spate/glpk.so";

static const struct milp_solver *solver;
static char load_failure[256];

/* Looks beside the program and then above it, which covers a build's programs and PREFIX/bin. It stops at a
 * folder where another user could have put a module. */
static char *find_module(void)
{
    char folder[PATH_MAX] = "", *slash;
    struct stat program, status;
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0 || stat("/proc/self/exe", &program) != 0)
        return NULL;
    while ((slash = strrchr(folder, '/'))) {
        *slash = '\0';
        if (stat(folder, &status) != 0 || (status.st_mode & S_IWOTH) ||
            (status.st_uid != program.st_uid && status.st_uid != 0))
            return NULL;
        char *path = string_format("%s/%s", folder, MODULE);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static void load(void)
{
    char *path = find_module();
    void *module = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) : NULL;
    const struct milp_solver *found = module ? dlsym(module, "spate_milp_solver") : NULL;
    if (!path)
        snprintf(load_failure, sizeof load_failure, "%s is not installed", MODULE);
    else if (!found)
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
    else if (found->version != MILP_SOLVER_VERSION)
        snprintf(load_failure, sizeof load_failure, "%s belongs to another version of Spate", path);
    else
        solver = found;
    free(path);
}

const struct milp_solver *milp_solver_load(const char **reason)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *reason = load_failure;
    return solver;
}

uint32_t milp_add_column(struct milp *milp, double most, bool is_integer)
{
    *ARRAY_PUSH(milp->columns, milp->column_count) = (struct milp_column){most, 0, is_integer};
    return milp->column_count - 1;
}

uint32_t milp_add_row(struct milp *milp, double least, double most)
{
    *ARRAY_PUSH(milp->rows, milp->row_count) = (struct milp_row){least, most};
    return milp->row_count - 1;
}

void milp_add_entry(struct milp *milp, uint32_t row, uint32_t column, double value)
{
    if (value != 0)
        *ARRAY_PUSH(milp->entries, milp->entry_count) = (struct milp_entry){row, column, value};
}

static int compare_entries(const void *left, const void *right)
{
    const struct milp_entry *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    return (a->column > b->column) - (a->column < b->column);
}

void milp_merge_entries(struct milp *milp)
{
    if (milp->entry_count == 0)
        return;
    qsort(milp->entries, milp->entry_count, sizeof *milp->entries, compare_entries);
    uint32_t last = 0;
    for (uint32_t i = 1; i < milp->entry_count; i++) {
        if (compare_entries(&milp->entries[last], &milp->entries[i]) == 0)
            milp->entries[last].value += milp->entries[i].value;
        else
            milp->entries[++last] = milp->entries[i];
    }
    milp->entry_count = last + 1;
}

void milp_fini(struct milp *milp)
{
    free(milp->columns);
    free(milp->rows);
    free(milp->entries);
}
