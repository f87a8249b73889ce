#include "tests/support/twins.h"

#include <stdio.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "engine/base/random.h"
#include "engine/crypto/issue.h"
#include "engine/data/convert.h"
#include "engine/operator/board.h"
#include "tests/support/suite.h"

#define RUN_NS (2 * SECOND_NS) /* of the fake clock, to read all rows */

enum {
    DEFAULT_ROWS = 300,
    LAG_S = 5,
};

static const char *const providers[] = {"a", "b"};

struct trial {
    struct twins twins;
    const char *folder;
    struct arena arena;
};

static char *path_in(struct trial *trial, const char *name, const char *ending)
{
    return arena_format(&trial->arena, "%s/%s%s", trial->folder, name, ending);
}

/* ---- Input ---- */

static void append_number(struct buffer *text, const char *name, uint64_t *random, int values, double unit)
{
    int steps = (int)random_below(random, (uint64_t)values) - values / 2;
    if (random_below(random, 6))
        buffer_printf(text, "\"%s\":%.15g,", name, steps * unit);
}

static void write_rows(struct trial *trial, uint32_t provider)
{
    static const char *const texts[] = {"null", "\"\"", "\"a\"", "\"ab\"", "\"é, and more than one block\""};
    uint64_t random = trial->twins.seed * 2 + provider;
    struct buffer text = {0};
    for (uint32_t row = 0; row < trial->twins.rows; row++) {
        char time[FORMATTED_BYTES];
        int64_t at_s = (int64_t)row - 50 - (int64_t)random_below(&random, LAG_S);
        buffer_printf(&text, "{\"k\":%s,", texts[random_below(&random, COUNT_OF(texts))]);
        buffer_printf(&text, "\"s\":%s,", texts[random_below(&random, COUNT_OF(texts))]);
        append_number(&text, "g", &random, 3, 1);
        append_number(&text, "v", &random, 21, 1);
        append_number(&text, "u", &random, 21, 1);
        append_number(&text, "w", &random, 2001, 0.125);
        append_number(&text, "h", &random, 2001, 1000003);
        append_number(&text, "f", &random, 2001, 0.25);
        append_number(&text, "c", &random, 9, 1);
        buffer_printf(&text, "\"at\":\"%.*s\",\"id\":%u}\n", (int)format_time(time, at_s * SECOND_NS), time,
                      row * 2 + provider);
    }
    FILE *file = fopen(path_in(trial, providers[provider], ".jsonl"), "we");
    ASSERT_THAT(file && fputs(buffer_text(&text), file) >= 0 && fclose(file) == 0, "cannot write the rows");
    buffer_fini(&text);
}

static struct trial trial_begin(struct twins twins)
{
    struct trial trial = {.twins = twins, .folder = scratch_folder()};
    trial.twins.rows = twins.rows ? twins.rows : DEFAULT_ROWS;
    struct error error;
    ASSERT_OK(issue_authority(trial.folder, &error), &error);
    ASSERT_OK(issue_consumer(trial.folder, (const char *[]){"reader"}, 1, path_in(&trial, "reader", ".key"),
                             &error),
              &error);
    ASSERT_OK(issue_secret(SPATE__KEY_FILE__BODY_DOMAIN, path_in(&trial, "shared", ".key"), &error), &error);
    ASSERT_OK(issue_secret(SPATE__KEY_FILE__BODY_DOMAIN, path_in(&trial, "other", ".key"), &error), &error);
    for (uint32_t i = 0; i < COUNT_OF(providers); i++) {
        ASSERT_OK(issue_provider(providers[i], path_in(&trial, providers[i], ".key"), &error), &error);
        write_rows(&trial, i);
    }
    return trial;
}

/* ---- Running ---- */

static void append_provider(struct buffer *text, const struct twins *twins, const char *name, bool is_sealed)
{
    buffer_printf(
        text,
        "  %s_rows: {use: read, time: {field: at, lag: %ds}, with: {path: %s.jsonl, rate: %d, fields:\n"
        "    {k: string, g: int, v: int, u: int, w: float, h: int, f: float, s: string, c: int,\n"
        "    at: time, id: int}}}\n",
        name, LAG_S, name, (int)(twins->rows * SECOND_NS / RUN_NS));
    const char *secret = !twins->shares_secret                  ? ""
                         : twins->mixes_secrets && *name == 'b' ? ", secret: other.key"
                                                                : ", secret: shared.key";
    if (!is_sealed)
        buffer_printf(text, "  %s: {use: filter, from: %s_rows, with: {where: true}}\n", name, name);
    else
        buffer_printf(
            text,
            "  %s: {use: encrypt, from: %s_rows, with: {key: %s.key, authority: authority.pub,\n"
            "    policy: reader, clear: [c, at, id], fields: {k: {scheme: det%s}, g: {scheme: det%s},\n"
            "    v: {scheme: ope%s}, u: {scheme: ope, domain: v%s}, w: ope, h: %s, f: hom, s: rnd}}}\n",
            name, name, name, secret, secret, secret, secret, twins->uses_paillier ? "paillier" : "hom");
}

static struct simulation *start(struct trial *trial, bool is_sealed)
{
    struct buffer text = {0};
    buffer_append_text(&text, "checkpoint: 100ms\nkey_groups: 16\nrestart: {backoff: 1ms}\noperators:\n");
    for (uint32_t i = 0; i < COUNT_OF(providers); i++)
        append_provider(&text, &trial->twins, providers[i], is_sealed);
    buffer_printf(&text,
                  "%s\n  open: {from: bolt, %s}\n  out: {use: write, from: open, with: {path: %s.jsonl}}\n",
                  trial->twins.operators,
                  is_sealed ? "use: decrypt, with: {key: reader.key, providers: [a.key.pub, b.key.pub]}"
                            : "use: filter, with: {where: true}",
                  is_sealed ? "sealed" : "clear");
    const char *topology = arena_text(&trial->arena, buffer_text(&text));
    buffer_fini(&text);
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .folder = trial->folder,
                                                     .seed = trial->twins.seed,
                                                     .workers = 3,
                                                     .max_delay_ns = MILLISECOND_NS / 10,
                                                     .has_disk = true});
}

static void change_policy(struct trial *trial, struct simulation *simulation, const char *provider)
{
    const Spate__Board *board = job_board(simulation_job(simulation));
    const char *name = arena_format(&trial->arena, "%s/%s/1", provider, provider);
    Spate__PolicyChange *first = NULL;
    uint8_t signer[SIGNER_BYTES];
    for (size_t i = 0; i < board->n_notices; i++) {
        const Spate__Notice *notice = board->notices[i];
        if (notice->kind == NOTICE_POLICY_CHANGE && strcmp(notice->name, name) == 0)
            first = (Spate__PolicyChange *)open_signed(spate_bytes(notice->content.data, notice->content.len),
                                                       &spate__policy_change__descriptor, signer);
    }
    ASSERT_THAT(first, "the board lacks %s", name);
    Spate__PolicyChange second = *first;
    second.version = 2;
    Spate__Policies policies = *first->in_force;
    policies.policy = "reader or auditor";
    second.in_force = &policies;

    struct error error;
    Spate__KeyFile *key;
    ASSERT_OK(key_file_read(path_in(trial, provider, ".key"), SPATE__KEY_FILE__BODY_PROVIDER, &key, &error),
              &error);
    struct buffer packed = {0};
    sign_message(key->provider->signing_key, &second.base, &packed);
    Spate__Notice notice = SPATE__NOTICE__INIT;
    notice.kind = NOTICE_POLICY_CHANGE;
    notice.name = arena_format(&trial->arena, "%s/%s/2", provider, provider);
    notice.content = (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
    uint64_t ticket = simulation_ticket(simulation);
    ASSERT_OK(job_post(simulation_job(simulation), simulation_now(simulation), &notice, JOB_ANY_STAGE, ticket,
                       &error),
              &error);
    ASSERT_OK(simulation_await(simulation, ticket, &error), &error);
    buffer_fini(&packed);
    key_file_free(key);
    protobuf_free(first);
}

/* The crash comes right after the policy change, so that rows are sealed again under the new version. */
static void shake(struct trial *trial, struct simulation *simulation)
{
    uint64_t random = trial->twins.seed;
    struct error error;
    for (uint32_t step = 0; step < 4; step++) {
        int64_t pause_ns = RUN_NS / 6 + (int64_t)random_below(&random, RUN_NS / 20);
        ASSERT_THAT(!simulation_run(simulation, step == 2 ? pause_ns / 10 : pause_ns),
                    "it ended before step %u: %s", step,
                    job_failure(simulation_job(simulation)) ? job_failure(simulation_job(simulation))->message
                                                            : "");
        for (uint32_t i = 0; step == 1 && trial->twins.changes_policy && i < COUNT_OF(providers); i++)
            change_policy(trial, simulation, providers[i]);
        if (step == 2)
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "bolt"));
        else if (step != 1 && !trial->twins.has_one_task)
            ASSERT_OK(simulation_scale(simulation, "bolt", step ? 2 : 4, &error), &error);
    }
}

/* ---- Comparing ---- */

struct result {
    const char *text;
    bool is_partial;
};

struct results {
    struct result *items;
    size_t count;
};

static struct results read_results(struct trial *trial, const char *name)
{
    struct buffer text = {0};
    struct error error;
    ASSERT_OK(file_read(path_in(trial, name, ".jsonl"), 1 << 26, &text, &error), &error);
    buffer_text(&text);
    struct results results = {0};
    json_t *places = json_object();
    char *rest;
    for (char *line = strtok_r(text.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        json_t *row = json_loads(line, JSON_DECODE_INT_AS_REAL, NULL);
        ASSERT_THAT(row, "%s is not JSON", line);
        bool is_partial = json_is_true(json_object_get(row, "partial"));
        json_object_del(row, "partial");
        char *dumped = json_dumps(row, 0);
        size_t place = results.count;
        if (trial->twins.last_by) {
            char *value = json_dumps(json_object_get(row, trial->twins.last_by), JSON_ENCODE_ANY);
            const char *key = value ? value : "null";
            if (!json_object_get(places, key))
                json_object_set_new(places, key, json_integer((json_int_t)place));
            place = (size_t)json_integer_value(json_object_get(places, key));
            free(value);
        }
        struct result *result =
            place < results.count ? &results.items[place] : ARRAY_PUSH(results.items, results.count);
        *result = (struct result){arena_text(&trial->arena, dumped), is_partial};
        free(dumped);
        json_decref(row);
    }
    json_decref(places);
    buffer_fini(&text);
    return results;
}

static bool take_out(struct results *results, const char *text)
{
    for (size_t i = 0; i < results->count; i++) {
        if (strcmp(results->items[i].text, text) == 0) {
            ARRAY_REMOVE(results->items, results->count, i);
            return true;
        }
    }
    return false;
}

static void compare(const struct twins *twins, struct results *clear, const struct results *sealed)
{
    const char *what = twins->operators;
    ASSERT_THAT(clear->count > 0, "%s gives nothing in the clear", what);
    size_t partial_count = 0, clear_count = clear->count;
    for (const struct result *result = sealed->items; result < sealed->items + sealed->count; result++) {
        partial_count += result->is_partial;
        ASSERT_THAT(!result->is_partial || twins->claim != TWINS_EQUAL, "%s flags %s", what, result->text);
        ASSERT_THAT(result->is_partial || take_out(clear, result->text),
                    "%s gives %s, unlike plaintext, which has %s", what, result->text,
                    clear->count ? clear->items[0].text : "no more");
    }
    if (twins->claim == TWINS_EQUAL) {
        ASSERT_THAT(clear->count == 0, "%s lacks %s", what, clear->items[0].text);
        return;
    }
    ASSERT_THAT(partial_count > 0, "%s flags nothing", what);
    ASSERT_THAT(twins->claim != TWINS_RECOVERS || clear->count <= clear_count / 2,
                "%s gets only %zu of %zu rows right", what, clear_count - clear->count, clear_count);
    bool ends_flagged = sealed->items[sealed->count - 1].is_partial;
    ASSERT_THAT(ends_flagged == (twins->claim == TWINS_ENDS_PARTIAL), "%s %s its last row", what,
                ends_flagged ? "flags" : "does not flag");
}

void twins_check(struct twins twins)
{
    const char *offset = getenv("SPATE_SEED");
    twins.seed += offset ? 100 * strtoull(offset, NULL, 10) : 0;
    struct trial trial = trial_begin(twins);
    const struct outcome *outcome = harness_finish(start(&trial, false));
    ASSERT_THAT(!outcome->error.code, "%s, in the clear: %s", twins.operators, outcome->error.message);
    struct simulation *simulation = start(&trial, true);
    shake(&trial, simulation);
    outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "%s: %s", twins.operators, outcome->error.message);
    ASSERT_THAT(json_integer_value(json_object_get(outcome->status, "restarts")) > 0, "no runner was killed");

    struct results clear = read_results(&trial, "clear"), sealed = read_results(&trial, "sealed");
    compare(&twins, &clear, &sealed);
    free(clear.items);
    free(sealed.items);
    arena_fini(&trial.arena);
}

const struct outcome *twins_run_sealed(struct twins twins)
{
    struct trial trial = trial_begin(twins);
    const struct outcome *outcome = harness_finish(start(&trial, true));
    arena_fini(&trial.arena);
    return outcome;
}
