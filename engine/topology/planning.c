#include "engine/topology/planning.h"
#include "engine/topology/sealing.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/config/fields.h"
#include "engine/topology/parameters.h"

static const spate_field rejected_fields[] = {
    [REJECTED_REASON] = {"reason", SPATE_STRING, NULL},
    [REJECTED_POSITION] = {"position", SPATE_STRING, NULL},
    [REJECTED_RAW] = {"raw", SPATE_BYTES, NULL},
};

int spate_plan_error(spate_plan *plan, const spate_node *where, const char *format, ...)
{
    if (plan->failed)
        return SPATE_FAILED;
    plan->failed = true;
    struct error *error = plan->planner->error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(error, ERROR_INVALID, format, arguments);
    va_end(arguments);
    if (where && where->unresolved)
        error_append(error,
                     " (${env:NAME} is not replaced until the topology runs; use a parameter and -D for "
                     "a value that is needed to check it)");
    node_prefix_error(where ? where : plan->declaration->name, error);
    return SPATE_FAILED;
}

uint32_t spate_plan_input_count(const spate_plan *plan)
{
    return plan->planned->input_count;
}

const spate_schema *spate_plan_input(const spate_plan *plan, uint32_t input)
{
    static const spate_schema none;
    return input < plan->planned->input_count ? &plan->planned->inputs[input].schema : &none;
}

const char *spate_plan_input_name(const spate_plan *plan, uint32_t input)
{
    return input < plan->planned->input_count ? plan->declaration->inputs[input].reference : "";
}

const char *spate_plan_input_grouping(const spate_plan *plan, uint32_t input)
{
    return input < plan->planned->input_count ? grouping_name(plan->planned->inputs[input].grouping) : "";
}

const spate_schema *spate_plan_key(const spate_plan *plan)
{
    return &plan->planned->key;
}

const uint32_t *spate_plan_key_fields(const spate_plan *plan, uint32_t input)
{
    bool has_key = input < plan->planned->input_count && plan->planned->inputs[input].key_count > 0;
    return has_key ? plan->planned->inputs[input].key : NULL;
}

const spate_node *spate_plan_option(const spate_plan *plan, const char *name)
{
    return spate_node_find(plan->declaration->with, name);
}

int spate_plan_read_options(spate_plan *plan, const spate_node *map, const spate_option *table, void *target)
{
    struct error error;
    if (options_check_table(table, SIZE_MAX, &error) != 0)
        return spate_plan_error(plan, map, "%s", error.message);
    const spate_node *owner = map ? map : plan->declaration->name;
    if (plan->failed ||
        options_read(&plan->planner->reader, map, owner, table, target, plan->planner->error) != 0)
        plan->failed = true;
    return plan->failed ? SPATE_FAILED : SPATE_OK;
}

int spate_plan_add_stream(spate_plan *plan, const char *name)
{
    if (!name || !plan_name_is_valid(name, false))
        return spate_plan_error(plan, NULL, "the name of a stream has " PLAN_NAME_RULE ", unlike '%s'",
                                name ? name : "");
    bool is_taken = strcmp(name, "rejected") == 0;
    for (uint32_t i = 0; i < plan->stream_count; i++)
        is_taken |= strcmp(plan->streams[i].name, name) == 0;
    if (is_taken)
        return spate_plan_error(plan, NULL, "it already has a stream named '%s'", name);
    if (plan->stream_count + 1 == PLAN_MAX_STREAMS)
        return spate_plan_error(plan, NULL, "an operator has at most %d streams", PLAN_MAX_STREAMS);
    ARRAY_PUSH(plan->streams, plan->stream_count)->name = arena_text(&plan->planner->arena, name);
    return (int)plan->stream_count - 1;
}

int plan_add_field(spate_plan *plan, uint32_t stream, spate_field field, const spate_node *where)
{
    const char *name = field.name;
    if (stream >= plan->stream_count)
        return spate_plan_error(plan, where, "it adds a field to stream %u, which it does not have", stream);
    if (!name || !*name)
        return spate_plan_error(plan, where, "a field needs a name");
    if ((unsigned)field.type > SPATE_JSON)
        return spate_plan_error(plan, where, "the field '%s' has an unknown type", name);
    struct growing_stream *growing = &plan->streams[stream];
    if (spate_schema_find(&(spate_schema){growing->field_count, growing->fields}, name) >= 0)
        return spate_plan_error(plan, where, "it would emit two fields named '%s'", name);
    if (growing->field_count == SPATE_MAX_FIELDS)
        return spate_plan_error(plan, where, "a stream has at most %d fields", SPATE_MAX_FIELDS);
    field.name = arena_text(&plan->planner->arena, name);
    *ARRAY_PUSH(growing->fields, growing->field_count) = field;
    return SPATE_OK;
}

int spate_plan_add_field(spate_plan *plan, uint32_t stream, const char *name, spate_type type,
                         const spate_node *where)
{
    return plan_add_field(plan, stream, (spate_field){name, type, NULL}, where);
}

int spate_plan_add_fields(spate_plan *plan, uint32_t stream, const spate_schema *fields)
{
    if (!fields)
        return spate_plan_error(plan, NULL, "spate_plan_add_fields was given NULL");
    for (uint32_t i = 0; i < fields->count && !plan->failed; i++)
        plan_add_field(plan, stream, fields->fields[i], NULL);
    return plan->failed ? SPATE_FAILED : SPATE_OK;
}

void spate_plan_ttl(spate_plan *plan, int64_t state_ttl_ns, int64_t item_ttl_ns)
{
    spate_operator *descriptor = &plan->planned->descriptor;
    if (state_ttl_ns < 0 || item_ttl_ns < 0)
        spate_plan_error(plan, NULL, "a time to live cannot be negative");
    if ((state_ttl_ns || item_ttl_ns) && descriptor->kind == SPATE_KIND_SPOUT)
        spate_plan_error(plan, NULL, "a spout has no keyed state, so it takes no time to live");
    descriptor->state_ttl_ns = state_ttl_ns;
    descriptor->item_ttl_ns = item_ttl_ns;
}

void *spate_plan_alloc(spate_plan *plan, size_t size)
{
    return arena_new(&plan->planner->arena, 1, size);
}

void spate_plan_single_task(spate_plan *plan, const char *reason)
{
    if (!plan->planned->single_task_reason)
        plan->planned->single_task_reason =
            arena_text(&plan->planner->arena, reason ? reason : "its operator allows no more");
}

void spate_plan_held_finish(spate_plan *plan, const char *reason)
{
    /* A checkpoint must have all the tasks of a bolt finished or none. */
    spate_plan_single_task(plan, reason);
    plan->planned->may_hold_finish = true;
}

void spate_plan_keyed_state(spate_plan *plan)
{
    plan->has_keyed_state = true;
}

void spate_plan_no_timers(spate_plan *plan)
{
    plan->planned->descriptor.on_timer = NULL;
}

void spate_plan_no_commits(spate_plan *plan)
{
    plan->planned->descriptor.commit = NULL;
}

void spate_plan_state_layout(spate_plan *plan, const char *description)
{
    plan->planned->state_layout = description ? arena_text(&plan->planner->arena, description) : NULL;
}

/* The value under `node` that has a ${env:NAME} and gave this path, or NULL. */
static const spate_node *find_pattern_of(const spate_node *node, const char *path, struct arena *arena)
{
    if (!node)
        return NULL;
    if (node->pattern && strcmp(node_path(node, arena), path) == 0)
        return node;
    const spate_node *found = NULL;
    for (uint32_t i = 0; i < node->count && !found; i++)
        found = find_pattern_of(node->items[i], path, arena);
    return found;
}

/* The folders that both begin with are compared as text, since a name such as "data [old]" is no pattern. */
static bool pattern_covers(const char *pattern, const char *path)
{
    size_t shared = 0;
    for (size_t i = 0; pattern[i] && pattern[i] == path[i]; i++) {
        if (pattern[i] == '/')
            shared = i + 1;
    }
    return strcmp(pattern, path) == 0 ||
           fnmatch(pattern + shared, path + shared, FNM_PATHNAME | FNM_PERIOD) == 0;
}

/* Through a link or `..`, two paths may name one file. */
static bool are_one_file(const char *path, const char *other_path)
{
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && S_ISREG(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static bool is_among_files_read(const char *written, const char *read)
{
    struct buffer escaped = {0};
    const char *pattern = pattern_escape_folders(read, &escaped);
    bool is_among = pattern_covers(read, written) || are_one_file(read, written);
    glob_t matches = {0};
    if (!is_among && access(written, F_OK) == 0 && glob(pattern, GLOB_NOSORT, NULL, &matches) == 0) {
        for (size_t i = 0; i < matches.gl_pathc && !is_among; i++)
            is_among = are_one_file(matches.gl_pathv[i], written);
    }
    globfree(&matches);
    buffer_fini(&escaped);
    return is_among;
}

/* A sink empties its file first, so a source of the same file would lose it. */
static void refuse_overwriting_input(spate_plan *plan, const Spate__LocalPath *added)
{
    for (uint32_t i = 0; i < plan->planner->plan.operator_count; i++) {
        const struct declaration *other = &plan->planner->declarations[i];
        for (size_t j = 0; j < other->path_count && other != plan->declaration; j++) {
            bool is_read = added->use == SPATE__LOCAL_PATH__USE__READ;
            const char *read = is_read ? added->path : other->paths[j]->path;
            const char *written = is_read ? other->paths[j]->path : added->path;
            if (other->paths[j]->use != added->use && written[strlen(written) - 1] != '/' &&
                is_among_files_read(written, read))
                spate_plan_error(plan, NULL, "%s would be both read and overwritten, here and by '%s'",
                                 written, other->name->text);
        }
    }
}

/* Two readers would each get some of the bytes. */
static void claim_standard_input(spate_plan *plan)
{
    const char **reader = &plan->planner->plan.standard_input_reader;
    if (*reader)
        spate_plan_error(plan, NULL, "'%s' reads standard input already; take its rows with `from`", *reader);
    *reader = plan->planned->name;
}

void spate_plan_path(spate_plan *plan, const char *path, spate_path_use use)
{
    if (!path)
        return;
    if (strcmp(path, "-") == 0) {
        if (use != SPATE_PATH_WRITE)
            claim_standard_input(plan);
        else
            plan->declaration->writes_standard_output = true;
        return;
    }
    struct arena *arena = &plan->planner->arena;
    struct declaration *declaration = plan->declaration;
    const spate_node *origin = find_pattern_of(declaration->with, path, arena);
    struct buffer pattern = {0};
    if (!origin)
        pattern_append_literal(&pattern, path, strlen(path));
    else if (origin->pattern[0] != '/' && strncmp(origin->pattern, "${", 2) != 0)
        pattern_append_literal(&pattern, origin->folder, strlen(origin->folder));
    const char *start = buffer_text(&pattern);

    Spate__LocalPath *local = arena_new(arena, 1, sizeof *local);
    spate__local_path__init(local);
    local->use = use == SPATE_PATH_WRITE ? SPATE__LOCAL_PATH__USE__WRITE : SPATE__LOCAL_PATH__USE__READ;
    local->has_is_watched = local->is_watched = use == SPATE_PATH_WATCH;
    if (origin) {
        local->path =
            arena_text(arena, *start ? path_within(start, origin->pattern, arena) : origin->pattern);
        local->folder = arena_text(arena, origin->folder);
    } else {
        local->path = arena_text(arena, start);
    }
    *ARRAY_PUSH(declaration->paths, declaration->path_count) = local;
    refuse_overwriting_input(plan, local);
    buffer_fini(&pattern);
}

static Spate__LocalPath *add_path_of_worker(spate_plan *plan)
{
    Spate__LocalPath *local = arena_new(&plan->planner->arena, 1, sizeof *local);
    spate__local_path__init(local);
    local->use = SPATE__LOCAL_PATH__USE__WRITE;
    *ARRAY_PUSH(plan->declaration->paths, plan->declaration->path_count) = local;
    return local;
}

struct plan_node plan_use_node(spate_plan *plan, const char *stream)
{
    struct arena *arena = &plan->planner->arena;
    Spate__LocalPath *local = add_path_of_worker(plan);
    local->has_needs_node = local->needs_node = true;
    local->stream = stream ? arena_text(arena, stream) : NULL;
    local->path = stream ? arena_format(arena, "the stream %s", stream) : arena_text(arena, "an NDN face");
    const struct plan_environment *environment = plan->planner->environment;
    return (struct plan_node){environment->stream_root ? arena_text(arena, environment->stream_root) : NULL,
                              environment->node_address ? arena_text(arena, environment->node_address) : NULL,
                              environment->worker_folder != NULL};
}

const char *plan_spool_folder(spate_plan *plan)
{
    struct planner *planner = plan->planner;
    Spate__LocalPath *local = add_path_of_worker(plan);
    local->has_is_spool = local->is_spool = true;
    local->path = arena_format(&planner->arena, "spools/%s/%s", planner->plan.name, plan->planned->name);
    const char *root = planner->environment->worker_folder;
    return arena_format(&planner->arena, "%s%s/%s", root ? root : planner->source->folder,
                        root ? "" : "/.spate", local->path);
}

void plan_note_spool(spate_plan *plan)
{
    plan->declaration->has_spool = true;
}

void spate_plan_shared_paths(spate_plan *plan)
{
    plan->declaration->shares_paths = true;
}

bool spate_plan_has_checkpoints(const spate_plan *plan)
{
    return plan->planner->plan.checkpoint_interval_ns > 0;
}

void spate_plan_guarantee(spate_plan *plan, spate_guarantee guarantee, const char *reason)
{
    if (guarantee < SPATE_AT_MOST_ONCE || guarantee > SPATE_EXACTLY_ONCE || !reason) {
        spate_plan_error(plan, NULL, "spate_plan_guarantee takes one of the three guarantees, and a reason");
        return;
    }
    plan->planned->guarantee = guarantee;
    plan->planned->guarantee_reason = arena_text(&plan->planner->arena, reason);
}

static void add_declared_stream(spate_plan *plan, const char *name, const char *fields)
{
    spate_schema schema;
    struct error error;
    if (fields_parse(fields, &plan->planner->arena, &schema, &error) != 0)
        spate_plan_error(plan, NULL, "%s", error.message);
    int stream = spate_plan_add_stream(plan, name);
    for (uint32_t i = 0; i < schema.count && !plan->failed; i++)
        plan_add_field(plan, (uint32_t)stream, schema.fields[i], NULL);
}

static void keep_streams(spate_plan *plan)
{
    struct arena *arena = &plan->planner->arena;
    struct plan_stream *streams = arena_new(arena, plan->stream_count + 1, sizeof *streams);
    for (uint32_t i = 0; i < plan->stream_count; i++) {
        struct growing_stream *growing = &plan->streams[i];
        spate_field *fields = arena_new(arena, growing->field_count, sizeof *fields);
        for (uint32_t field = 0; field < growing->field_count; field++)
            fields[field] = growing->fields[field];
        streams[i] = (struct plan_stream){.name = growing->name, .schema = {growing->field_count, fields}};
        free(growing->fields);
    }
    free(plan->streams);
    streams[plan->stream_count] =
        (struct plan_stream){.name = "rejected", .schema = {COUNT_OF(rejected_fields), rejected_fields}};
    plan->planned->stream_count = plan->stream_count + 1;
    plan->planned->streams = plan->kept_streams = streams;
}

int planning_run(struct spate_plan *plan)
{
    struct planner *planner = plan->planner;
    const struct declaration *declaration = plan->declaration;
    const spate_operator *descriptor = &plan->planned->descriptor;
    void *options = spate_plan_alloc(plan, descriptor->options_size);
    if (options_read(&planner->reader, declaration->with, declaration->name, descriptor->options, options,
                     planner->error) != 0)
        return ERROR_INVALID;
    if (descriptor->flags & SPATE_SINGLE_TASK)
        spate_plan_single_task(plan, NULL);
    spate_plan_ttl(plan, descriptor->state_ttl_ns, descriptor->item_ttl_ns);
    add_declared_stream(plan, "default", descriptor->outputs);
    for (const spate_stream *stream = descriptor->streams; stream && stream->name; stream++)
        add_declared_stream(plan, stream->name, stream->fields);
    if (!plan->failed) {
        plan->planned->options = options; /* from here on, `release` is due */
        if (descriptor->plan && descriptor->plan(plan, options) != SPATE_OK)
            spate_plan_error(plan, NULL, "'%s' refused its options or inputs, and gave no reason",
                             descriptor->name);
    }
    keep_streams(plan);
    return plan->failed ? ERROR_INVALID : 0;
}
