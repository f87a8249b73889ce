#include "coordinator/vault/adapt.h"

#include "engine/base/suggest.h"
#include "engine/data/json_value.h"

#define NO_OPERATOR UINT32_MAX

struct adapter {
    const Spate__Checkpoint *saved;
    const struct adaptation *adaptation;
    const Spate__Graph *graph;
    struct arena arena;
    bool *has_state;     /* for each saved operator */
    uint32_t *new_index; /* likewise; NO_OPERATOR unless it is carried over */
    json_t *report;
    struct error refusal;
    Spate__Checkpoint result;
};

static void report(struct adapter *adapter, const char *name, const char *action, const char *reason)
{
    json_array_append_new(adapter->report, json_pack("{so ss so}", "operator", json_repaired(name), "action",
                                                     action, "reason", json_repaired(reason)));
}

static void refuse(struct adapter *adapter, const char *name, const char *reason)
{
    report(adapter, name, "refuse", reason);
    if (!adapter->refusal.code)
        error_format(&adapter->refusal, ERROR_INVALID,
                     "the saved state of '%s' cannot be kept: %s; `--drop %s` goes on without it", name,
                     reason, name);
}

static uint32_t find_saved(const Spate__Checkpoint *saved, const char *name)
{
    for (uint32_t i = 0; i < saved->n_operators; i++) {
        if (strcmp(saved->operators[i]->name, name) == 0)
            return i;
    }
    return NO_OPERATOR;
}

static bool is_dropped(const struct adapter *adapter, const char *name)
{
    for (size_t i = 0; i < adapter->adaptation->dropped_count; i++) {
        if (strcmp(adapter->adaptation->dropped[i], name) == 0)
            return true;
    }
    return false;
}

/* A library may be renamed between versions; the name of the operator in it counts. */
static const char *kind_of(const char *use)
{
    return strrchr(use, ':') ? strrchr(use, ':') : use;
}

/* Why the operator would misread the state, or NULL. */
static const char *find_mismatch(struct adapter *adapter, const Spate__Checkpoint__Operator *old,
                                 const Spate__Graph__Operator *planned)
{
    struct arena *arena = &adapter->arena;
    if (adapter->saved->key_groups != adapter->graph->key_groups)
        return arena_format(arena, "it was saved with key_groups %u, not %u", adapter->saved->key_groups,
                            adapter->graph->key_groups);
    if (strcmp(kind_of(old->use), kind_of(planned->use)) != 0)
        return arena_format(arena, "it used %s, and now uses %s", old->use, planned->use);
    if (strcmp(old->shape->key, planned->shape->key) != 0)
        return arena_format(arena, "its key was [%s], and is now [%s]", old->shape->key, planned->shape->key);
    if (old->shape->version != planned->shape->version && !planned->migrates)
        return arena_format(arena, "its state_version was %u and is now %u, and it has no `migrate`",
                            old->shape->version, planned->shape->version);
    if (old->shape->version == planned->shape->version &&
        strcmp(old->shape->layout, planned->shape->layout) != 0)
        return arena_format(arena, "it held %s, and would now hold %s", old->shape->layout,
                            planned->shape->layout);
    return NULL;
}

static bool holds_sealed(const struct adapter *adapter, uint32_t index)
{
    const Spate__Checkpoint__Operator *old = adapter->saved->operators[index];
    return old->has_snapshot_key_id && (adapter->has_state[index] || old->n_notes > 0);
}

/* The saved operator that this one goes on from, or NO_OPERATOR. */
static uint32_t decide(struct adapter *adapter, const Spate__Graph__Operator *planned)
{
    uint32_t index = find_saved(adapter->saved, planned->name);
    const Spate__Checkpoint__Operator *old = index == NO_OPERATOR ? NULL : adapter->saved->operators[index];
    const char *mismatch = old ? find_mismatch(adapter, old, planned) : NULL;
    if (!old || (mismatch && !adapter->has_state[index])) {
        report(adapter, planned->name, "new", "it has no saved state");
    } else if (is_dropped(adapter, planned->name)) {
        report(adapter, planned->name, "drop", "it starts afresh, as asked");
    } else if (mismatch) {
        refuse(adapter, planned->name, mismatch);
    } else if (holds_sealed(adapter, index) && !planned->is_protected) {
        refuse(adapter, planned->name, "it is sealed, and the operator is no longer protected");
    } else if (old->shape->version != planned->shape->version) {
        report(adapter, planned->name, "migrate",
               arena_format(&adapter->arena, "from version %u to %u", old->shape->version,
                            planned->shape->version));
        return index;
    } else {
        report(adapter, planned->name, "keep",
               adapter->has_state[index] ? "its state fits" : "it has no state");
        return index;
    }
    return NO_OPERATOR;
}

static void add_operator(struct adapter *adapter, uint32_t index)
{
    const Spate__Graph__Operator *planned = adapter->graph->operators[index];
    Spate__Checkpoint__Operator *added = adapter->result.operators[index] =
        arena_new(&adapter->arena, 1, sizeof *added);
    uint32_t old_index = decide(adapter, planned);
    if (old_index != NO_OPERATOR) {
        adapter->new_index[old_index] = index;
        *added = *adapter->saved->operators[old_index];
        added->has_snapshot_key_id = holds_sealed(adapter, old_index);
    } else {
        spate__checkpoint__operator__init(added);
        added->name = planned->name;
        added->shape = planned->shape;
        added->parallelism = adapter->graph->stages[planned->stage]->parallelism;
        added->worker = (char *)"";
    }
    added->use = planned->use;
}

static void check_removed_operators(struct adapter *adapter)
{
    for (uint32_t i = 0; i < adapter->saved->n_operators; i++) {
        const char *name = adapter->saved->operators[i]->name;
        bool is_present = false;
        for (size_t at = 0; at < adapter->graph->n_operators; at++)
            is_present |= strcmp(adapter->graph->operators[at]->name, name) == 0;
        if (is_present || !adapter->has_state[i])
            continue;
        if (is_dropped(adapter, name))
            report(adapter, name, "drop", "it is no longer in the topology");
        else
            refuse(adapter, name, "the topology no longer has an operator of that name");
    }
}

static void check_dropped_names(struct adapter *adapter)
{
    for (size_t i = 0; i < adapter->adaptation->dropped_count; i++) {
        struct suggestion suggestion = {.typed = adapter->adaptation->dropped[i]};
        if (find_saved(adapter->saved, suggestion.typed) != NO_OPERATOR)
            continue;
        for (size_t at = 0; at < adapter->saved->n_operators; at++)
            suggestion_offer(&suggestion, adapter->saved->operators[at]->name);
        error_format(&adapter->refusal, ERROR_INVALID,
                     "cannot drop '%s': the saved state has no such operator", suggestion.typed);
        suggestion_append(&suggestion, &adapter->refusal);
    }
}

/* A stage stays finished only as far as all of its operators, and all that it reads from, had finished. */
static void reopen_stages(struct adapter *adapter)
{
    const Spate__Graph *graph = adapter->graph;
    size_t *finished = arena_new(&adapter->arena, graph->n_stages, sizeof *finished);
    for (uint32_t stage = 0; stage < graph->n_stages; stage++) {
        finished[stage] = graph->key_groups;
        for (size_t i = 0; i < graph->stages[stage]->n_inputs; i++)
            finished[stage] *= finished[graph->stages[stage]->inputs[i]] == graph->key_groups;
        for (size_t i = 0; i < graph->n_operators; i++) {
            if (graph->operators[i]->stage == stage)
                finished[stage] = MIN_OF(finished[stage], adapter->result.operators[i]->n_finished_groups);
        }
    }
    for (size_t i = 0; i < graph->n_operators; i++) {
        if (adapter->result.operators[i]->n_finished_groups != finished[graph->operators[i]->stage])
            adapter->result.operators[i]->n_finished_groups = 0;
        if (finished[graph->operators[i]->stage] == graph->key_groups)
            json_object_set_new(json_array_get(adapter->report, i), "finished", json_true());
    }
}

static void add_segment(struct adapter *adapter, const Spate__Segment *old)
{
    uint32_t groups = adapter->saved->key_groups;
    Spate__Segment *segment = arena_new(&adapter->arena, 1, sizeof *segment);
    *segment = *old;
    segment->n_slots = 0;
    segment->slots = arena_new(&adapter->arena, old->n_slots, sizeof *segment->slots);
    for (size_t i = 0; i < old->n_slots; i++) {
        uint32_t index = adapter->new_index[old->slots[i] / (groups + 1)];
        if (index != NO_OPERATOR)
            segment->slots[segment->n_slots++] = segment_slot(groups, index, old->slots[i] % (groups + 1));
    }
    if (segment->n_slots > 0)
        adapter->result.segments[adapter->result.n_segments++] = segment;
}

static void survey(struct adapter *adapter)
{
    const Spate__Checkpoint *saved = adapter->saved;
    adapter->has_state = arena_new(&adapter->arena, saved->n_operators, sizeof *adapter->has_state);
    adapter->new_index = arena_new(&adapter->arena, saved->n_operators, sizeof *adapter->new_index);
    for (size_t i = 0; i < saved->n_operators; i++)
        adapter->new_index[i] = NO_OPERATOR;
    for (size_t i = 0; i < saved->n_segments; i++) {
        for (size_t at = 0; at < saved->segments[i]->n_slots; at++)
            adapter->has_state[saved->segments[i]->slots[at] / (saved->key_groups + 1)] = true;
    }
}

int checkpoint_adapt(const Spate__Checkpoint *saved, const struct adaptation *adaptation,
                     Spate__Checkpoint **adapted, json_t **report, struct error *error)
{
    const Spate__Graph *graph = adaptation->graph;
    struct adapter adapter = {
        .saved = saved, .adaptation = adaptation, .graph = graph, .report = json_array(), .result = *saved};
    Spate__Checkpoint *result = &adapter.result;
    result->key_groups = graph->key_groups;
    result->n_operators = graph->n_operators;
    result->operators = arena_new(&adapter.arena, graph->n_operators, sizeof *result->operators);
    result->n_segments = 0;
    result->segments = arena_new(&adapter.arena, saved->n_segments, sizeof *result->segments);
    survey(&adapter);
    for (uint32_t i = 0; i < graph->n_operators; i++)
        add_operator(&adapter, i);
    check_removed_operators(&adapter);
    check_dropped_names(&adapter);
    reopen_stages(&adapter);
    for (size_t i = 0; i < saved->n_segments; i++)
        add_segment(&adapter, saved->segments[i]);

    if (!adapter.refusal.code)
        *adapted = checkpoint_copy(result);
    else if (error)
        *error = adapter.refusal;
    if (report)
        *report = adapter.report;
    else
        json_decref(adapter.report);
    arena_fini(&adapter.arena);
    return (int)adapter.refusal.code;
}
