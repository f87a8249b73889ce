/* Keeps, in memory, the samples that runners send, and answers those who ask for them. */
#include "coordinator/core/internal.h"
#include "coordinator/core/reel.h"
#include "engine/operator/tap.h"

enum {
    MAX_TUPLES = 2000, /* these four are for each operator */
    MAX_TUPLE_BYTES = 1 << 20,
    MAX_REJECTED = REEL_NEWCOMER_SAMPLES,
    MAX_REJECTED_BYTES = 64 << 10,
    MAX_ENDED_ALBUMS = 16,
};

struct operator_samples {
    struct reel tuples, rejected;
    uint32_t attempt; /* that sent the latest, or 0 */
    int64_t asked_ns; /* for tuples; 0 once they have been dropped */
};

/* A topology's samples. They outlast it, for its last rows and to see why some were rejected. */
struct album {
    uint64_t ended_id; /* 0 while it runs */
    Spate__Graph *graph;
    struct operator_samples *operators;
};

static struct album *album_of(struct topology *topology)
{
    if (topology->album)
        return topology->album;
    struct core *core = topology->core;
    struct album *album = topology->album = memory_new(1, sizeof *album);
    album->graph = protobuf_copy(&topology->graph->base);
    album->operators = memory_new(album->graph->n_operators, sizeof *album->operators);
    /* So that a cursor from an earlier coordinator is told from ours, and stays exact as a double. */
    uint64_t start = (uint64_t)MAX_OF(core->now.wall_ns / MICROSECOND_NS, 1);
    for (size_t i = 0; i < album->graph->n_operators; i++) {
        reel_init(&album->operators[i].tuples, start, MAX_TUPLES, MAX_TUPLE_BYTES);
        reel_init(&album->operators[i].rejected, start, MAX_REJECTED, MAX_REJECTED_BYTES);
    }
    *ARRAY_PUSH(core->albums, core->album_count) = album;
    return album;
}

static void drop_album(struct core *core, size_t index)
{
    struct album *album = core->albums[index];
    for (size_t i = 0; i < album->graph->n_operators; i++) {
        reel_clear(&album->operators[i].tuples);
        reel_clear(&album->operators[i].rejected);
    }
    protobuf_free(album->graph);
    free(album->operators);
    free(album);
    ARRAY_REMOVE(core->albums, core->album_count, index);
}

void samples_take(struct topology *topology, uint32_t attempt, const Spate__Samples *samples)
{
    if (samples->operator_index >= topology->graph->n_operators || attempt != job_attempt(topology->job))
        return;
    struct operator_samples *kept = &album_of(topology)->operators[samples->operator_index];
    bool keeps_tuples = kept->asked_ns != 0;
    if (kept->attempt && kept->attempt != attempt) {
        reel_add_gap(&kept->tuples);
        reel_add_gap(&kept->rejected);
    }
    kept->attempt = attempt;
    for (size_t i = 0; i < samples->n_samples; i++) {
        if (samples->samples[i]->kind == SAMPLE_KIND(REJECTED))
            reel_add(&kept->rejected, samples->samples[i]);
        else if (keeps_tuples)
            reel_add(&kept->tuples, samples->samples[i]);
    }
    reel_leave_out(&kept->tuples, samples->rows_left_out);
    reel_leave_out(&kept->rejected, samples->rejected_left_out);
}

void samples_end(struct topology *topology)
{
    struct core *core = topology->core;
    if (topology->id == 0)
        return;
    struct album *album = album_of(topology);
    album->ended_id = topology->id;
    /* To the end of the list, which thus has those that have ended in that order. */
    size_t index = 0, ended_count = 0;
    while (core->albums[index] != album)
        index++;
    ARRAY_REMOVE(core->albums, core->album_count, index);
    *ARRAY_PUSH(core->albums, core->album_count) = album;
    for (size_t i = core->album_count; i-- > 0;) {
        if (core->albums[i]->ended_id && ++ended_count > MAX_ENDED_ALBUMS)
            drop_album(core, i);
    }
}

void samples_tick(struct core *core)
{
    for (size_t i = 0; i < core->album_count; i++) {
        for (size_t index = 0; index < core->albums[i]->graph->n_operators; index++) {
            struct operator_samples *kept = &core->albums[i]->operators[index];
            if (kept->asked_ns && core->now.steady_ns - kept->asked_ns > TAP_LEASE_NS) {
                reel_clear(&kept->tuples);
                kept->asked_ns = 0;
            }
        }
    }
}

void samples_free(struct core *core)
{
    while (core->album_count > 0)
        drop_album(core, core->album_count - 1);
    free(core->albums);
}

/* ---- The request ---- */

static struct album *find_album(const struct core *core, struct found found)
{
    if (found.running)
        return album_of(found.running);
    for (size_t i = core->album_count; i-- > 0;) {
        if (core->albums[i]->ended_id == found.id)
            return core->albums[i];
    }
    return NULL;
}

static json_t *nothing(bool has_gap)
{
    return json_pack("{si s[] si sb}", "cursor", 0, "samples", "left_out", 0, "has_gap", has_gap);
}

static json_t *withhold(bool of_rejected_rows)
{
    json_t *answer = nothing(false);
    json_object_set_new(
        answer, "withheld",
        json_string(of_rejected_rows ? "the operator is protected, so its rejected rows stay on its worker, "
                                       "where protected.log has the first few"
                                     : "the operator is protected, and may see encrypted fields in "
                                       "the clear, so its rows stay on its worker"));
    return answer;
}

static int read_album(struct core *core, struct album *album, struct topology *running,
                      const Spate__Request__Samples *asked, json_t **answer, struct error *error)
{
    uint32_t index;
    if (graph_find_operator(album->graph, asked->operator_name, &index, error))
        return ERROR_INVALID;
    if (samples_are_withheld(album->graph->operators[index], asked->rejected)) {
        *answer = withhold(asked->rejected);
        return 0;
    }
    struct operator_samples *kept = &album->operators[index];
    if (!asked->rejected && running) {
        int64_t now_ns = core->now.steady_ns;
        bool is_new = !job_is_sampling(running->job, now_ns, index);
        if (job_sample(running->job, now_ns, index, is_new || asked->cursor == 0, error))
            return ERROR_FAILED;
        if (is_new)
            reel_clear(&kept->tuples);
        kept->asked_ns = MAX_OF(now_ns, 1);
    }
    *answer = reel_read(asked->rejected ? &kept->rejected : &kept->tuples, asked->cursor);
    return 0;
}

int handle_samples(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct found found;
    int status = reports_find(core, request->samples->target, &found, error);
    if (status != 0)
        return status;
    struct album *album = find_album(core, found);
    json_t *answer = album ? NULL : nothing(true);
    if (album && (status = read_album(core, album, found.running, request->samples, &answer, error)))
        return status;
    json_object_set_new(answer, "has_ended", json_boolean(!found.running));
    if (!json_object_get(answer, "withheld"))
        json_object_set_new(answer, "withheld", json_null());
    reports_answer_value(core, call, found.id, answer);
    return 0;
}
