#include "operators/lua/options.h"

#include "engine/base/file.h"
#include "engine/config/node.h"
#include "engine/topology/editions.h"
#include "engine/topology/sealing.h"
#include "engine/topology/shipping.h"

#define AT(member) offsetof(struct lua_options, member)

const spate_option lua_option_table[] = {
    {"code", SPATE_OPTION_NODE, AT(code), .choices = "text",
     .help = "Lua that returns a function, which takes a row and returns a row, a list of rows or nil."},
    {"file", SPATE_OPTION_NODE, AT(file), .choices = "path",
     .help = "A file with that code instead, which is shipped with the topology."},
    {"fields", SPATE_OPTION_FIELDS, AT(fields),
     .help = "The fields of the rows that it returns; those of its input if left out."},
    {"cpu_limit", SPATE_OPTION_DURATION, AT(cpu_ns), .fallback = "5s", .minimum = "10ms", .maximum = "1h",
     .help = "The most processor time for one row."},
    {"wall_limit", SPATE_OPTION_DURATION, AT(wall_ns), .fallback = "5m", .minimum = "10ms", .maximum = "1d",
     .help = "The most time by the clock for one row."},
    {"memory_limit", SPATE_OPTION_SIZE, AT(memory_bytes), .fallback = "256MiB", .minimum = "256KiB",
     .maximum = "64GiB", .help = "The most memory that the code may hold, in each task."},
    {"output_limit", SPATE_OPTION_SIZE, AT(output_bytes), .fallback = "32MiB", .minimum = "16",
     .maximum = "1GiB", .help = "The most that it may return for one row, as JSON."},
    {0},
};

static int read_file(spate_plan *plan, struct lua_options *options)
{
    const spate_node *file = options->file;
    if (file->pattern)
        return spate_plan_error(plan, file,
                                "'file' is shipped with the topology, so it takes no ${env:NAME}");
    const char *path = plan_node_path(plan, file);
    if (plan_find_shipped(plan, path) != SHIPPED_FILE)
        return spate_plan_error(plan, file, "there is no file %s to ship", path);
    struct buffer content = {0};
    struct error error;
    int status = file_read(plan_ship(plan, path), SANDBOX_MAX_CODE_BYTES, &content, &error);
    if (!status) {
        char *copy = memcpy(spate_plan_alloc(plan, content.size + 1), buffer_text(&content), content.size);
        options->text = spate_bytes(copy, content.size);
    }
    buffer_fini(&content);
    return status ? spate_plan_error(plan, file, "%s", error.message) : SPATE_OK;
}

/* A courtesy of the machine on which the topology is written. Where that has no Lua, a task will tell. */
static int check_code(spate_plan *plan, const struct lua_options *options, const spate_node *source)
{
    struct error error;
    if (plan_is_shipped(plan) || source->unresolved ||
        sandbox_check_within(options->name, options->text, &options->limits, &error) != ERROR_INVALID)
        return SPATE_OK;
    return spate_plan_error(plan, source, "%s", error.message);
}

static int plan_code(spate_plan *plan, struct lua_options *options)
{
    if (!options->code == !options->file)
        return spate_plan_error(plan, options->file, "lua needs either 'code' or 'file'");
    const spate_node *source = options->code ? options->code : options->file;
    if (!source->text)
        return spate_plan_error(plan, source, "'%s' takes text, not %s", options->code ? "code" : "file",
                                node_kind_name(source));
    options->name = options->code ? "code" : source->text;
    if (options->code)
        options->text = spate_text(source->text);
    else if (read_file(plan, options))
        return SPATE_FAILED;
    return check_code(plan, options, source);
}

static int plan_fields(spate_plan *plan, const struct lua_options *options)
{
    if (schema_has_seals(options->input))
        return spate_plan_error(plan, NULL, "Lua cannot take the sealed rows of '%s'; `decrypt` them first",
                                spate_plan_input_name(plan, 0));
    if (schema_has_seals(&options->fields))
        return spate_plan_error(plan, spate_plan_option(plan, "fields"),
                                "Lua cannot emit encrypted fields; put `encrypt` after it");
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM,
                                 options->fields.count ? &options->fields : options->input);
}

int lua_plan(spate_plan *plan, void *given)
{
    struct lua_options *options = given;
    plan_keep_editions(plan);
    options->input = spate_plan_input(plan, 0);
    options->limits = (struct sandbox_limits){.cpu_ns = options->cpu_ns,
                                              .wall_ns = options->wall_ns,
                                              .memory_bytes = (size_t)options->memory_bytes,
                                              .output_bytes = (size_t)options->output_bytes};
    return plan_fields(plan, options) ? SPATE_FAILED : plan_code(plan, options);
}
