#include "operators/shell/options.h"

#include "engine/base/clock.h"
#include "engine/config/node.h"
#include "engine/data/convert.h"
#include "engine/topology/sealing.h"
#include "engine/topology/shipping.h"

#define AT(member) .offset = offsetof(struct shell_options, member)

const spate_option shell_option_table[] = {
    {"command", SPATE_OPTION_NODE, AT(command), .choices = "[program, argument, ...]",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "What to run, in the topology's folder; no shell reads it, and the files that it names are "
             "shipped."},
    {"fields", SPATE_OPTION_FIELDS, AT(fields),
     .help = "The values of the tuples on the default stream, in order."},
    {"streams", SPATE_OPTION_NODE, AT(streams), .choices = "{stream: {name: type}}",
     .help = "The same for named streams."},
    {"files", SPATE_OPTION_NODE, AT(files), .choices = "[path, ...]",
     .help = "More files and folders to ship, such as the modules that the script imports."},
    {"conf", SPATE_OPTION_NODE, AT(conf), .choices = "{key: value}",
     .help = "The configuration that the script is given when it starts."},
    {"gauges", SPATE_OPTION_NODE, AT(gauges), .choices = "[name, ...]",
     .help = "The script's metrics that are levels; the others are added up."},
    {"timeout", SPATE_OPTION_DURATION, AT(timeout_ns), .fallback = "30s", .minimum = "100ms",
     .help = "A script that owes an answer and says nothing for this long is restarted."},
    {"tick", SPATE_OPTION_DURATION, AT(tick_ns), .minimum = "10ms", .maximum = "1d",
     .help = "How often a bolt gets a tick tuple."},
    {"retries", SPATE_OPTION_INT, AT(retries), .fallback = "3", .minimum = "0", .maximum = "100",
     .help = "How often a tuple that a bolt fails, or dies of, is sent again before it is rejected."},
    {"max_pending", SPATE_OPTION_INT, AT(max_pending), .fallback = "10000", .minimum = "1",
     .maximum = "100000", .help = "The most tuples that a bolt is given before it has acked them."},
    {"acks", SPATE_OPTION_BOOL, AT(acks), .fallback = "true",
     .help = "False for a bolt that never acks: a tuple is done once the bolt has read past it."},
    {"ack_timeout", SPATE_OPTION_DURATION, AT(ack_timeout_ns), .fallback = "1m", .minimum = "100ms",
     .help = "The task fails when it has waited this long for a bolt that holds tuples and acks none."},
    {0},
};

static int check_list(spate_plan *plan, const spate_node *list, const char *name, const char *example)
{
    if (list && list->kind != SPATE_NODE_LIST)
        return spate_plan_error(plan, list, "'%s' takes a list such as %s, not %s", name, example,
                                node_kind_name(list));
    for (uint32_t i = 0; list && i < list->count; i++) {
        if (!list->items[i]->text)
            return spate_plan_error(plan, list->items[i],
                                    "each item of '%s' is text, not %s; put it in quotes", name,
                                    node_kind_name(list->items[i]));
    }
    return SPATE_OK;
}

/* ---- The command and its files ---- */

/* An absolute path, and one from the environment, are the worker's own. */
static bool may_be_shipped(const spate_node *word)
{
    return word->text[0] && word->text[0] != '/' && !word->pattern;
}

static const char *plan_word(spate_plan *plan, const spate_node *command, uint32_t index, struct arena *arena)
{
    const spate_node *word = command->items[index];
    if (!may_be_shipped(word) || (index == 0 && !strchr(word->text, '/')))
        return word->text;
    const char *path = path_within(word->folder, word->text, arena);
    if (plan_find_shipped(plan, path) != SHIPPED_FILE) {
        if (index == 0)
            spate_plan_error(plan, word, "there is no program %s", path);
        return word->text;
    }
    const char *location = plan_ship(plan, path);
    /* One given with -D starts from the caller's folder, which is not where the script runs. */
    return plan_is_own_folder(plan, word->folder) ? word->text : location;
}

static void plan_file(spate_plan *plan, const spate_node *file, struct arena *arena)
{
    const char *path = path_within(file->folder, file->text, arena);
    if (!may_be_shipped(file))
        spate_plan_error(plan, file,
                         "'files' takes relative paths with no ${env:NAME}, since the script finds them from "
                         "its own folder");
    else if (plan_find_shipped(plan, path) == SHIPPED_NOTHING)
        spate_plan_error(plan, file, "there is no file or folder %s to ship", path);
    else
        plan_ship(plan, path);
}

static int plan_command(spate_plan *plan, struct shell_options *options)
{
    const spate_node *command = options->command;
    if (check_list(plan, command, "command", "[python3, bolt.py]") ||
        check_list(plan, options->files, "files", "[storm.py, lib]"))
        return SPATE_FAILED;
    if (command->count == 0 || !command->items[0]->text[0])
        return spate_plan_error(plan, command, "'command' must name a program");
    options->folder = plan_ship_own_folder(plan);
    options->is_shipped = plan_is_shipped(plan);
    options->words = spate_plan_alloc(plan, (command->count + 1) * sizeof *options->words);
    struct arena arena = {0};
    for (uint32_t i = 0; i < command->count; i++)
        options->words[i] = plan_word(plan, command, i, &arena);
    for (uint32_t i = 0; i < spate_node_count(options->files); i++)
        plan_file(plan, options->files->items[i], &arena);
    arena_fini(&arena);
    return SPATE_OK;
}

/* ---- Streams ---- */

static int add_fields(spate_plan *plan, int stream, const spate_schema *fields, const spate_node *where)
{
    if (schema_has_seals(fields))
        return spate_plan_error(plan, where, "a script cannot emit encrypted fields; put `encrypt` after it");
    return stream < 0 ? SPATE_FAILED : spate_plan_add_fields(plan, (uint32_t)stream, fields);
}

/* Reads the map as a table of options, so that each stream's fields are read as `fields` is. */
static int plan_named_streams(spate_plan *plan, const struct shell_options *options)
{
    const spate_node *map = options->streams;
    if (map->kind != SPATE_NODE_MAP)
        return spate_plan_error(plan, map, "'streams' takes a map such as {errors: {reason: string}}, not %s",
                                node_kind_name(map));
    spate_option *table = spate_plan_alloc(plan, (map->count + 1) * sizeof *table);
    spate_schema *schemas = spate_plan_alloc(plan, map->count * sizeof *schemas);
    for (uint32_t i = 0; i < map->count; i++)
        table[i] = (spate_option){
            .name = map->keys[i]->text, .type = SPATE_OPTION_FIELDS, .offset = i * sizeof *schemas};
    if (spate_plan_read_options(plan, map, table, schemas))
        return SPATE_FAILED;
    for (uint32_t i = 0; i < map->count; i++) {
        bool is_default = strcmp(table[i].name, "default") == 0;
        if (is_default && options->fields.count > 0)
            return spate_plan_error(plan, map->keys[i], "'fields' describes the default stream already");
        int stream = is_default ? SPATE_DEFAULT_STREAM : spate_plan_add_stream(plan, table[i].name);
        if (add_fields(plan, stream, &schemas[i], map->items[i]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* ---- Spouts and bolts ---- */

static int plan_spout(spate_plan *plan, bool has_output)
{
    static const char *const for_bolts[] = {"tick", "retries", "max_pending", "acks", "ack_timeout"};
    for (size_t i = 0; i < COUNT_OF(for_bolts); i++) {
        const spate_node *given = spate_plan_option(plan, for_bolts[i]);
        if (given)
            return spate_plan_error(plan, given, "'%s' is for bolts, and with no 'from' this is a spout",
                                    for_bolts[i]);
    }
    if (!has_output)
        return spate_plan_error(plan, NULL,
                                "with no 'from' it is a spout, which needs 'fields' or 'streams'");
    if (spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "if the script gives its tuples ids, and sends again those that were not acked");
    else
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "without checkpoints, a tuple is acked at once");
    return SPATE_OK;
}

/* A configuration that was written for Storm asks for ticks in its own way. */
static int adopt_tick_setting(spate_plan *plan, struct shell_options *options)
{
    const spate_node *setting = spate_node_find(options->conf, STORM_TICK_SETTING);
    int64_t seconds;
    if (node_is_nothing(setting))
        return SPATE_OK;
    if (options->tick_ns)
        return spate_plan_error(plan, setting, "give either 'tick' or " STORM_TICK_SETTING);
    if (parse_int(spate_text(setting->text), &seconds) || seconds < 1 || seconds > SPATE_DAY / SECOND_NS)
        return spate_plan_error(plan, setting, STORM_TICK_SETTING " takes whole seconds, from 1 to a day");
    options->tick_ns = seconds * SECOND_NS;
    return SPATE_OK;
}

static int plan_bolt(spate_plan *plan, struct shell_options *options, bool has_output)
{
    for (uint32_t i = 0; i < spate_plan_input_count(plan); i++) {
        if (schema_has_seals(spate_plan_input(plan, i)))
            return spate_plan_error(plan, NULL,
                                    "a script cannot take the sealed rows of '%s'; `decrypt` them first",
                                    spate_plan_input_name(plan, i));
    }
    spate_plan_no_commits(plan);
    if (!has_output)
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "a retry or a recovery gives the script tuples again");
    return adopt_tick_setting(plan, options);
}

int shell_plan(spate_plan *plan, void *given)
{
    struct shell_options *options = given;
    options->is_spout = spate_plan_input_count(plan) == 0;
    if (options->conf && options->conf->kind != SPATE_NODE_MAP)
        return spate_plan_error(plan, options->conf, "'conf' takes a map, not %s",
                                node_kind_name(options->conf));
    if (plan_command(plan, options) || check_list(plan, options->gauges, "gauges", "[queue_depth]") ||
        add_fields(plan, SPATE_DEFAULT_STREAM, &options->fields, spate_plan_option(plan, "fields")) ||
        (options->streams && plan_named_streams(plan, options)))
        return SPATE_FAILED;
    bool has_output = options->fields.count > 0 || spate_node_count(options->streams) > 0;
    return options->is_spout ? plan_spout(plan, has_output) : plan_bolt(plan, options, has_output);
}
