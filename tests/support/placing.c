#include "tests/support/placing.h"

#include "engine/base/buffer.h"
#include "tests/support/plans.h"

static struct {
    uv_loop_t loop;
    struct infrastructure *infrastructure;
    json_t *status;
    struct buffer seats;
} placing;

void placing_restart(const char *text)
{
    struct infrastructure *earlier = placing.infrastructure;
    struct error error;
    placing.infrastructure = NULL;
    if (text)
        ASSERT_OK(infrastructure_parse("infra.yaml", text, strlen(text), &placing.infrastructure, &error),
                  &error);
    rig.infrastructure = placing.infrastructure;
    rig_restart_core();
    infrastructure_free(earlier);
}

void placing_start(const char *infrastructure, const char *workers)
{
    rig_start(STORE_DEFAULT_LIMITS);
    uv_loop_init(&placing.loop);
    rig.vault = vault_new(&placing.loop, scratch_folder(), NULL, NULL); /* no checkpoint is ever taken */
    placing_restart(infrastructure);
    char *names = string_copy(workers), *rest;
    for (const char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        rig_join(placing_connect(name));
    free(names);
}

void placing_end(void)
{
    struct vault *vault = rig.vault;
    rig_end();
    vault_close(vault);
    uv_run(&placing.loop, UV_RUN_DEFAULT);
    uv_loop_close(&placing.loop);
    infrastructure_free(placing.infrastructure);
    json_decref(placing.status);
    buffer_fini(&placing.seats);
    memset(&placing, 0, sizeof placing);
}

struct rig_peer *placing_worker(const char *name)
{
    for (uint32_t i = rig.peer_count; i-- > 0;) {
        if (strcmp(rig.peers[i]->name, name) == 0)
            return rig.peers[i];
    }
    return NULL;
}

struct rig_peer *placing_connect(const char *name)
{
    return placing_worker(name) ? rig_connect(name) : rig_invite(name, "worker");
}

void placing_kill(const char *name)
{
    struct rig_peer *worker = placing_worker(name);
    worker->is_disconnected = worker->is_frozen = true;
    for (size_t i = 0; i < RIG_MAX_RUNNERS; i++)
        worker->runners[i].id.topology = 0;
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S + 1);
}

static struct rig_peer *ask(Spate__Request *request)
{
    struct rig_peer *asker = rig_connect("admin");
    rig_ask(asker, request);
    return asker;
}

struct rig_peer *placing_submit(const char *name, const char *yaml)
{
    char *whole = string_format("name: %s\ncheckpoint: off\n%s", name, yaml);
    struct plan *plan = PLAN(whole);
    struct rig_peer *asker = rig_connect("admin");
    rig_submit_graph(asker, plan->graph);
    plan_free(plan);
    free(whole);
    return asker;
}

struct rig_peer *placing_scale(const char *name, const char *operator_name, uint32_t parallelism)
{
    Spate__Request__Scale scale = SPATE__REQUEST__SCALE__INIT;
    scale.target = RIG_TARGET((char *)name);
    scale.operator_name = (char *)operator_name;
    scale.parallelism = parallelism;
    return ask(RIG_REQUEST(SCALE, .scale = &scale));
}

struct rig_peer *placing_move(const char *name, const char *operator_name, const char *worker)
{
    Spate__Request__Move move = SPATE__REQUEST__MOVE__INIT;
    move.target = RIG_TARGET((char *)name);
    move.operator_name = (char *)operator_name;
    move.worker = (char *)worker;
    return ask(RIG_REQUEST(MOVE, .move = &move));
}

struct rig_peer *placing_set(const char *name, const char *operator_name, const char *key, const char *value)
{
    Spate__Assignment assignment = SPATE__ASSIGNMENT__INIT, *assignments[] = {&assignment};
    assignment.key = (char *)key;
    assignment.value = (char *)value;
    Spate__Request__Set set = SPATE__REQUEST__SET__INIT;
    set.target = RIG_TARGET((char *)name);
    set.operator_name = (char *)operator_name;
    set.assignments = assignments;
    set.n_assignments = 1;
    return ask(RIG_REQUEST(SET, .set = &set));
}

struct rig_peer *placing_drain(const char *worker, bool undo)
{
    Spate__Request__Drain drain = SPATE__REQUEST__DRAIN__INIT;
    drain.worker = (char *)worker;
    drain.has_undo = drain.undo = undo;
    return ask(RIG_REQUEST(DRAIN, .drain = &drain));
}

struct rig_peer *placing_accept_loss(const char *name)
{
    Spate__Request__Resume resume = SPATE__REQUEST__RESUME__INIT;
    resume.target = RIG_TARGET((char *)name);
    resume.has_accepts_loss = resume.accepts_loss = true;
    return ask(RIG_REQUEST(RESUME, .resume = &resume));
}

void placing_stop(const char *name)
{
    for (int i = 0; i < 2; i++) /* the second does not wait for a checkpoint */
        ask(RIG_REQUEST(STOP, .stop = RIG_TARGET((char *)name)));
}

json_t *placing_status(const char *name)
{
    json_decref(placing.status);
    const Spate__Reply *reply =
        rig_ask(rig.peers[0], RIG_REQUEST(STATUS, .status = RIG_TARGET((char *)name)));
    return placing.status = json_loads(rig_expect_success(reply), 0, NULL);
}

const char *placing_text(const char *name, const char *key)
{
    const char *text = json_string_value(json_object_get(placing_status(name), key));
    return text ? text : "";
}

const char *placing_seats(const char *name, const char *operator_name)
{
    json_t *described = json_object_get(json_object_get(placing_status(name), "operators"), operator_name),
           *task;
    size_t index;
    placing.seats.size = 0;
    json_array_foreach (json_object_get(described, "tasks"), index, task) {
        const char *config = json_string_value(json_object_get(task, "config"));
        buffer_printf(&placing.seats, "%s%s%s%s", index ? " " : "",
                      json_string_value(json_object_get(task, "worker")), config ? "/" : "",
                      config ? config : "");
    }
    return buffer_text(&placing.seats);
}
