#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "engine/base/file.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/topology/plan.h"

/* Puts a file of cli/templates/ in the program, as a C string. */
#define TEMPLATE(name, path)                                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"cli/templates/" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

TEMPLATE(makefile_template, "Makefile.in");
TEMPLATE(bolt_template, "bolt/operator.c.in");
TEMPLATE(bolt_test_template, "bolt/test.c.in");
TEMPLATE(bolt_topology_template, "bolt/topology.yaml.in");
TEMPLATE(spout_template, "spout/operator.c.in");
TEMPLATE(spout_test_template, "spout/test.c.in");
TEMPLATE(spout_topology_template, "spout/topology.yaml.in");

static const struct {
    const char *name, *for_bolt, *for_spout;
} files[] = {
    {"@NAME@.c", bolt_template, spout_template},
    {"@NAME@_test.c", bolt_test_template, spout_test_template},
    {"topology.yaml", bolt_topology_template, spout_topology_template},
    {"Makefile", makefile_template, makefile_template},
    {".gitignore", "/lib@NAME@.so\n/@NAME@_test\n", "/lib@NAME@.so\n/@NAME@_test\n"},
};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static int check_name(const char *name, struct error *error)
{
    size_t size = strspn(name, LETTERS "0123456789_");
    if (strspn(name, LETTERS) > 0 && name[size] == '\0' && size <= PLAN_MAX_NAME_BYTES)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%.200s' cannot name an operator in C: use up to %d ASCII letters, digits and '_', "
                     "with a letter first%s",
                     name, PLAN_MAX_NAME_BYTES,
                     strchr(name, '/') ? "; its folder is made in the current one" : "");
}

/* The folder of this program's spate.pc, which is lib/pkgconfig beside it in a build, or beside its bin/. */
static char *find_pkgconfig(void)
{
    char *path = realpath("/proc/self/exe", NULL), *found = NULL, *slash;
    for (int level = 0; path && !found && level < 2 && (slash = strrchr(path, '/')); level++) {
        *slash = '\0';
        char *file = string_format("%s/lib/pkgconfig/spate.pc", path);
        if (access(file, R_OK) == 0 && !strpbrk(path, ":\n\\"))
            found = string_format("%s/lib/pkgconfig", path);
        free(file);
    }
    free(path);
    return found;
}

/* As one word for the shell, in a variable of make's. */
static void append_quoted(struct buffer *text, const char *path)
{
    buffer_append_byte(text, '\'');
    for (; *path; path++) {
        buffer_append_text(text, *path == '\'' ? "'\\'" : *path == '$' ? "$" : *path == '#' ? "\\" : "");
        buffer_append_byte(text, *path);
    }
    buffer_append_byte(text, '\'');
}

static bool skip(const char **text, const char *word)
{
    bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static void expand(struct buffer *text, const char *template, const char *name, const char *pkgconfig)
{
    while (*template) {
        if (skip(&template, "@NAME@"))
            buffer_append_text(text, name);
        else if (skip(&template, "@PKGCONFIG@"))
            append_quoted(text, pkgconfig);
        else
            buffer_append_byte(text, *template ++);
    }
}

static int write_files(bool is_bolt, const char *name, const char *pkgconfig, struct error *error)
{
    mode_t mask = umask(0);
    umask(mask);
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(files) && status == 0; i++) {
        struct buffer path = {0}, text = {0};
        buffer_printf(&path, "%s/", name);
        expand(&path, files[i].name, name, pkgconfig);
        expand(&text, is_bolt ? files[i].for_bolt : files[i].for_spout, name, pkgconfig);
        status = file_replace(buffer_text(&path), text.data, text.size, 0666 & ~mask, error);
        buffer_fini(&path);
        buffer_fini(&text);
    }
    return status;
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    (void)options;
    const char *kind = arguments[0], *name = arguments[1];
    bool is_bolt = strcmp(kind, "bolt") == 0;
    if (!is_bolt && strcmp(kind, "spout") != 0)
        return error_set(error, ERROR_INVALID, "an operator is a 'bolt' or a 'spout', not '%s'", kind);
    if (check_name(name, error))
        return ERROR_INVALID;
    if (mkdir(name, 0777) != 0)
        return errno == EEXIST ? error_set(error, ERROR_INVALID,
                                           "'%s' exists already; choose another name, or remove it", name)
                               : error_from_errno(error, "cannot make the folder %s", name);
    char *pkgconfig = find_pkgconfig();
    int status = write_files(is_bolt, name, pkgconfig ? pkgconfig : "/usr/local/lib/pkgconfig", error);
    if (status) {
        folder_remove(name);
    } else {
        if (!pkgconfig)
            log_line(
                "Spate's headers are not beside this program; `make install` in Spate's source adds them.");
        log_line("The %s is in %s/%s.c. Test it with `make -C %s test`.", kind, name, name, name);
        log_line("Run it with `make -C %s && spate run %s/topology.yaml`.", name, name);
    }
    free(pkgconfig);
    return status;
}

const struct command new_command = {
    .name = "new",
    .arguments = "bolt|spout NAME",
    .summary = "Start an operator in C",
    .details = "Makes the folder NAME, with a source file, its test, a Makefile and a topology that uses it.",
    .run = run,
};
