/* The requests that only look, and the JSON that they are answered with. */
#include <math.h>

#include "coordinator/core/naming.h"
#include "coordinator/core/planning.h"
#include "engine/base/suggest.h"
#include "engine/data/convert.h"
#include "engine/data/json_value.h"

enum {
    PAGE_BYTES = 1 << 20, /* a page ends with the chunk that reaches this */
    PAGE_CHUNKS = 4096
};

json_t *reports_time(int64_t wall_ns)
{
    char text[FORMATTED_BYTES];
    return wall_ns ? json_stringn(text, format_time(text, wall_ns - wall_ns % MILLISECOND_NS)) : json_null();
}

static json_t *count_or_null(uint32_t count, bool applies)
{
    return applies ? json_integer(count) : json_null();
}

char *reports_dump(json_t *value)
{
    char *text = json_compact(value);
    json_decref(value);
    return text;
}

char *reports_status_text(json_t *status, const struct store_topology *record)
{
    if (!status)
        status = json_object();
    if (record && record->ended_ns) {
        json_object_set_new(status, "state", json_string(record->state));
        if (record->failure)
            json_object_set_new(status, "error", json_repaired(record->failure));
    }
    return reports_dump(status);
}

void reports_record_event(struct core *core, uint64_t topology, const char *name,
                          const struct job_event *event)
{
    bool has_counts = event->from || event->to;
    char *json = reports_dump(json_pack(
        "{so ss so so so so}", "time", reports_time(core->now.wall_ns), "kind", event->kind, "operator",
        json_repaired(event->operator_name), "from", count_or_null(event->from, has_counts), "to",
        count_or_null(event->to, has_counts), "reason", json_repaired(event->reason)));
    struct error error;
    if (core->store->add_event(core->store, topology, json, &error) != 0)
        core_note(core, "cannot record an event of %s: %s", name, error.message);
    free(json);

    struct buffer line = {0};
    buffer_printf(&line, "topology %s: %s", name, event->kind);
    if (event->operator_name)
        buffer_printf(&line, " %s", event->operator_name);
    if (has_counts)
        buffer_printf(&line, " from %u to %u", event->from, event->to);
    if (event->reason && *event->reason)
        buffer_printf(&line, " (%s)", event->reason);
    core_note(core, "%s", buffer_text(&line));
    buffer_fini(&line);
}

static void take_id(void *context, const struct store_topology *topology)
{
    *(uint64_t *)context = topology->id;
}

struct name_search {
    struct suggestion suggestion;
    struct arena names;
};

static void offer_name(void *context, const struct store_topology *topology)
{
    struct name_search *search = context;
    suggestion_offer(&search->suggestion,
                     arena_string(&search->names, topology->name, strlen(topology->name)));
}

static int explain_unknown(struct core *core, const char *name, struct error *error)
{
    char *shortened = string_format("%.255s", name);
    struct name_search search = {.suggestion.typed = shortened};
    error_format(error, ERROR_INVALID, "no topology is named '%s'", shortened);
    if (core->store->read_topologies(core->store, NULL, offer_name, &search, NULL) == 0 &&
        search.names.newest)
        suggestion_append(&search.suggestion, error);
    arena_fini(&search.names);
    free(shortened);
    return ERROR_INVALID;
}

int reports_find(struct core *core, const Spate__Target *target, struct found *found, struct error *error)
{
    struct topology *topology = index_find(&core->topologies, target->name);
    *found = (struct found){0};
    if (topology && topology->id != 0)
        *found = (struct found){topology->id, topology};
    else if (core->store->read_topologies(core->store, target->name, take_id, &found->id, error) != 0)
        return ERROR_FAILED;
    if (found->id == 0)
        return explain_unknown(core, target->name, error);
    if (target->has_id && target->id != found->id)
        return error_set(error, ERROR_FAILED, "'%s' has ended, and a new topology has taken its name",
                         target->name);
    return 0;
}

static void answer_json(struct core *core, struct call *call, uint64_t topology, const char *json)
{
    Spate__Reply reply = SPATE__REPLY__INIT;
    reply.json = (char *)json;
    reply.has_topology_id = topology != 0;
    reply.topology_id = topology;
    call_answer(core, call, &reply);
}

void reports_answer_value(struct core *core, struct call *call, uint64_t topology, json_t *value)
{
    char *json = reports_dump(value);
    answer_json(core, call, topology, json);
    free(json);
}

static void list_topology(void *context, const struct store_topology *topology)
{
    json_array_append_new(context, json_pack("{so so so so so}", "name", json_repaired(topology->name),
                                             "state", json_repaired(topology->state), "submitted",
                                             reports_time(topology->submitted_ns), "ended",
                                             reports_time(topology->ended_ns), "error",
                                             json_repaired(topology->failure)));
}

int handle_list(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    (void)request;
    json_t *list = json_array();
    if (core->store->read_topologies(core->store, NULL, list_topology, list, error) != 0) {
        json_decref(list);
        return ERROR_FAILED;
    }
    reports_answer_value(core, call, 0, list);
    return 0;
}

static const char *worker_state(const struct worker_link *worker, uint32_t tasks)
{
    if (!worker->is_live)
        return "lost";
    if (placement_is_closed(worker))
        return "draining";
    return tasks > 0 ? "active" : "inactive";
}

json_t *core_workers(struct core *core, struct core_time now)
{
    core->now = now;
    json_t *list = json_array();
    for (size_t i = 0; i < core->workers.count; i++) {
        const struct worker_link *worker = core->workers.entries[i].item;
        struct job_usage usage = placement_usage(worker);
        json_t *entry = json_pack("{so ss sI so sI sI sI sf sb}", "name", json_repaired(worker->name),
                                  "state", worker_state(worker, usage.tasks), "pid", (json_int_t)worker->pid,
                                  "host", json_repaired(worker->host), "tasks", (json_int_t)usage.tasks,
                                  "slots", (json_int_t)worker->slots, "cores", (json_int_t)worker->cores,
                                  "cores_used", isfinite(usage.cores) ? round(usage.cores * 100) / 100 : 0.0,
                                  "provisioned", worker->member->is_provisioned);
        json_object_set_new(entry, "release", json_repaired(worker->release));
        json_object_set_new(entry, "protocol", json_integer(worker->protocol));
        json_object_set_new(entry, "dials_only", json_boolean(worker->dials_only));
        offers_describe(core, worker, entry);
        if (node_is_live(worker))
            json_object_set_new(entry, "node", nodes_describe(worker));
        json_array_append_new(list, entry);
    }
    return list;
}

int handle_workers(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    (void)request, (void)error;
    json_t *list = core_workers(core, core->now);
    for (size_t i = 0; i < core->workers.count; i++) {
        json_t *node = json_object_get(json_array_get(list, i), "node");
        if (node)
            json_object_set_new(node, "streams", nodes_describe_streams(core, core->workers.entries[i].item));
    }
    reports_answer_value(core, call, 0, list);
    return 0;
}

uint64_t *core_running(const struct core *core, size_t *count)
{
    uint64_t *ids = NULL;
    *count = 0;
    for (size_t i = 0; i < core->topologies.count; i++) {
        const struct topology *topology = core->topologies.entries[i].item;
        if (topology->id && !topology->predecessor)
            *ARRAY_PUSH(ids, *count) = topology->id;
    }
    return ids;
}

json_t *core_status(struct core *core, struct core_time now, uint64_t id)
{
    core->now = now;
    for (size_t i = 0; i < core->topologies.count; i++) {
        struct topology *topology = core->topologies.entries[i].item;
        if (topology->id == id && !topology->predecessor)
            return topology_status(topology);
    }
    return NULL;
}

void reports_answer_ending(struct core *core, struct call *call, const struct store_topology *topology)
{
    Spate__Failure failure = SPATE__FAILURE__INIT;
    failure.code = topology->failure_code;
    failure.message = (char *)topology->failure;
    Spate__Ending ending = SPATE__ENDING__INIT;
    ending.state = (char *)topology->state;
    ending.failure = topology->failure ? &failure : NULL;
    Spate__Reply reply = SPATE__REPLY__INIT;
    reply.ending = &ending;
    reply.json = (char *)topology->status;
    reply.has_topology_id = topology->id != 0;
    reply.topology_id = topology->id;
    call_answer(core, call, &reply);
}

struct asker {
    struct core *core;
    struct call *call; /* NULL once it is answered */
};

/* Nodes go on serving a topology's streams after its end, so their figures are never among the stored ones.
 */
static char *with_nodes(const struct core *core, const char *stored)
{
    json_t *status = nodes_exist(core) ? json_loads(stored, JSON_ALLOW_NUL, NULL) : NULL;
    if (!status)
        return string_copy(stored);
    nodes_add_to_status(core, status);
    return reports_dump(status);
}

static void answer_stored(void *context, const struct store_topology *topology)
{
    struct asker *asker = context;
    if (topology->ended_ns == 0)
        return;
    struct store_topology shown = *topology;
    char *status = with_nodes(asker->core, topology->status);
    shown.status = status;
    reports_answer_ending(asker->core, asker->call, &shown);
    free(status);
    asker->call = NULL;
}

static int answer_ended(struct core *core, struct call *call, const char *name, struct error *error)
{
    struct asker asker = {core, call};
    int status = core->store->read_topologies(core->store, name, answer_stored, &asker, error);
    if (!asker.call)
        return 0;
    return status
               ? status
               : error_set(error, ERROR_FAILED, "'%s' has ended, but its status cannot be saved yet", name);
}

int handle_status(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct found found;
    int status = reports_find(core, request->status, &found, error);
    if (status != 0)
        return status;
    if (!found.running)
        return answer_ended(core, call, request->status->name, error);
    json_t *described = topology_status(found.running);
    nodes_add_to_status(core, described);
    reports_answer_value(core, call, found.id, described);
    return 0;
}

int handle_wait(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const Spate__Target *target =
        request->body_case == SPATE__REQUEST__BODY_STOP ? request->stop : request->wait;
    struct found found;
    int status = reports_find(core, target, &found, error);
    if (status != 0)
        return status;
    call->topology = found.running;
    return found.running ? 0 : answer_ended(core, call, target->name, error);
}

static void append_event(void *context, const char *json)
{
    buffer_printf(context, "%s\n", json);
}

int handle_events(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct found found;
    struct buffer lines = {0};
    int status = reports_find(core, request->events, &found, error);
    if (status == 0)
        status = core->store->read_events(core->store, found.id, append_event, &lines, error);
    if (status == 0)
        answer_json(core, call, found.id, buffer_text(&lines));
    buffer_fini(&lines);
    return status;
}

struct page_draft {
    Spate__LogPage page;
    struct arena memory;
    size_t bytes;
};

static bool add_chunk(void *context, const struct store_chunk *stored)
{
    struct page_draft *draft = context;
    Spate__LogPage *page = &draft->page;
    if (draft->bytes >= PAGE_BYTES || page->n_chunks == PAGE_CHUNKS) {
        page->is_caught_up = false;
        return false;
    }
    Spate__LogChunk *chunk = arena_new(&draft->memory, 1, sizeof *chunk);
    spate__log_chunk__init(chunk);
    chunk->stream = stored->stream;
    chunk->text.data = (uint8_t *)arena_string(&draft->memory, (const char *)stored->text, stored->size);
    chunk->text.len = stored->size;
    *ARRAY_PUSH(page->chunks, page->n_chunks) = chunk;
    page->skipped_bytes += stored->position - page->cursor;
    page->cursor = stored->position + stored->size;
    draft->bytes += stored->size;
    return true;
}

void reports_answer_logs(struct core *core, struct call *call, struct found found, bool may_wait)
{
    struct page_draft draft = {.page = SPATE__LOG_PAGE__INIT};
    draft.page.cursor = call->cursor;
    draft.page.is_caught_up = true;
    struct error error;
    if (core->store->read_log(core->store, found.id, call->cursor, add_chunk, &draft, &error) != 0) {
        call_end(core, call, &error);
    } else if (draft.page.n_chunks > 0 || !found.running || !may_wait) {
        draft.page.is_end = draft.page.is_caught_up && !found.running;
        Spate__Reply reply = SPATE__REPLY__INIT;
        reply.page = &draft.page;
        reply.has_topology_id = true;
        reply.topology_id = found.id;
        call_answer(core, call, &reply);
    }
    free(draft.page.chunks);
    arena_fini(&draft.memory);
}

int handle_logs(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct found found;
    int status = reports_find(core, request->logs->target, &found, error);
    if (status != 0)
        return status;
    call->topology = found.running;
    call->cursor = request->logs->cursor;
    if (request->logs->has_latest_bytes &&
        core->store->find_log_tail(core->store, found.id, request->logs->latest_bytes, &call->cursor, error))
        return ERROR_FAILED;
    reports_answer_logs(core, call, found, request->logs->follow);
    return 0;
}
