#include "worker/runner/memory.h"

#include <fcntl.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/units.h"
#include "engine/operator/meter.h"
#include "worker/runner/capacity.h"

enum {
    DEFAULT_PERCENT = 75,
    FAST_CHECK_MS = 10,
    NOTABLE_BYTES = 256 << 10, /* less than this is noise */
};

/* Checks are fast while the limit is less than this far away, at the latest rate of growth. */
#define HORIZON_NS (2 * SECOND_NS)

#define EVIDENCE_PATIENCE_NS SECOND_NS

/* For the coordinator to hear of the failure, before the process ends itself. */
#define LAST_WORDS_NS (50 * MILLISECOND_NS)

struct memory_watch {
    uv_timer_t timer;
    struct memory_watch_config config;
    int descriptor; /* of /proc/self/statm */
    uint64_t limit_bytes, peak_bytes;
    int64_t peak_ns, fast_until_ns, over_since_ns;
    bool was_over;

    struct error failure;
    uint64_t failed_bytes;
    int64_t failed_ns;
};

/* Pages of files do not count, since the kernel can drop them. */
static uint64_t used_bytes(const struct memory_watch *watch)
{
    char text[128] = "", *at = text;
    if (pread(watch->descriptor, text, sizeof text - 1, 0) <= 0)
        return 0;
    at += strcspn(at, " ");
    uint64_t resident = strtoull(at, &at, 10), of_files = strtoull(at, NULL, 10);
    return (resident - MIN_OF(of_files, resident)) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* ---- Whose fault it is ---- */

static uint32_t index_of_largest(const uint64_t *values, uint32_t count)
{
    uint32_t largest = 0;
    for (uint32_t i = 1; i < count; i++)
        largest = values[i] > values[largest] ? i : largest;
    return largest;
}

static void blame_hungriest_chain(const struct plan *plan, struct error *error)
{
    uint32_t index = meter_hungriest_stage();
    if (index == METER_NOBODY)
        return;
    const struct plan_stage *stage = &plan->stages[index];
    for (uint32_t i = 0; i < stage->operator_count; i++)
        error_append(error, "%s '%s'", i ? " or" : "; operator", plan->operators[stage->operators[i]].name);
    error_append(error, " took the most");
}

/* Returns whether it found one operator. */
static bool blame(const struct memory_watch *watch, uint64_t used, struct error *error)
{
    const struct plan *plan = watch->config.plan;
    struct arena arena = {0};
    uint64_t *state = arena_new(&arena, plan->operator_count, sizeof *state);
    uint64_t *taken = arena_new(&arena, plan->operator_count, sizeof *taken);
    crew_add_state_bytes(watch->config.crew, state);
    uint64_t all_state = 0;
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        taken[i] = meter_bytes(i);
        all_state += state[i];
    }
    bool is_state = all_state >= used / 2;
    uint32_t culprit = index_of_largest(is_state ? state : taken, plan->operator_count);
    const char *name = plan->operators[culprit].name;
    bool is_found = is_state || taken[culprit] >= NOTABLE_BYTES;
    if (!is_found)
        blame_hungriest_chain(plan, error);
    else if (is_state || state[culprit] >= used / 8)
        error_append(error, "; operator '%s' has %s of state", name,
                     format_size_rounded((int64_t)state[culprit]).text);
    else
        error_append(error, "; operator '%s' was taking the most, and not for keyed state", name);
    arena_fini(&arena);
    return is_found;
}

static void fail_once_explained(struct memory_watch *watch, uint64_t used, int64_t now_ns)
{
    struct error *error = &watch->failure;
    error_format(error, ERROR_FAILED, "the topology uses %s on one worker, over its memory limit of %s",
                 format_size_rounded((int64_t)used).text,
                 format_size_rounded((int64_t)watch->limit_bytes).text);
    if (!watch->config.plan->memory_limit_bytes)
        error_append(error, " (%d%% of what the worker has, unless `memory` sets it)", DEFAULT_PERCENT);
    /* Any growth meanwhile shows whose it is, which ends the wait. */
    if (!blame(watch, used, error) && now_ns - watch->over_since_ns < EVIDENCE_PATIENCE_NS) {
        error->code = ERROR_NONE;
        return;
    }
    watch->failed_bytes = used;
    watch->failed_ns = now_ns;
    herald_tell_failure(watch->config.herald, SPATE__FROM_RUNNER__FAILURE__KIND__FINAL, error->message);
    crew_stop(watch->config.crew);
}

/* An operator that never returns from its callback can only be stopped with its process. */
static void end_if_still_growing(struct memory_watch *watch, uint64_t used, int64_t now_ns)
{
    if (used < watch->failed_bytes + watch->limit_bytes / 8 || now_ns - watch->failed_ns < LAST_WORDS_NS)
        return;
    if (watch->config.control)
        frames_flush(watch->config.control);
    else
        log_line("spate: %s", watch->failure.message);
    _exit(ERROR_FAILED);
}

/* ---- Watching ---- */

static void follow_growth(struct memory_watch *watch, uint64_t used, int64_t now_ns)
{
    bool is_rising = used >= watch->peak_bytes + NOTABLE_BYTES;
    if (is_rising) {
        double foreseen =
            (double)(used - watch->peak_bytes) * HORIZON_NS / (double)(now_ns - watch->peak_ns + 1);
        if ((double)used + foreseen > (double)watch->limit_bytes)
            watch->fast_until_ns = now_ns + HORIZON_NS;
        watch->peak_bytes = used;
        watch->peak_ns = now_ns;
    }
    meter_turn(now_ns < watch->fast_until_ns || (is_rising && used > watch->limit_bytes / 2));
}

static void on_timer(uv_timer_t *timer)
{
    memory_watch_check(timer->data);
}

void memory_watch_check(struct memory_watch *watch)
{
    uint64_t used = used_bytes(watch);
    int64_t now_ns = clock_steady_ns();
    bool is_over = used > watch->limit_bytes;
    if (is_over)
        watch->fast_until_ns = now_ns + HORIZON_NS;
    follow_growth(watch, used, now_ns);
    if (watch->failure.code) {
        end_if_still_growing(watch, used, now_ns);
    } else if (is_over) {
        meter_charge_long_callbacks();
        /* Not the first time, so that the meter has had a look. */
        if (watch->was_over)
            fail_once_explained(watch, used, now_ns);
    }
    if (!watch->was_over)
        watch->over_since_ns = now_ns;
    watch->was_over = is_over;
    if (now_ns < watch->fast_until_ns)
        uv_timer_start(&watch->timer, on_timer, FAST_CHECK_MS, 0);
}

struct memory_watch *memory_watch_new(const struct memory_watch_config *config)
{
    uint64_t limit = (uint64_t)config->plan->memory_limit_bytes;
    struct memory_watch *watch = memory_new(1, sizeof *watch);
    *watch = (struct memory_watch){.config = *config,
                                   .descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
                                   .limit_bytes = limit ? limit : capacity_bytes("") / 100 * DEFAULT_PERCENT,
                                   .peak_ns = clock_steady_ns()};
    if (watch->descriptor < 0)
        log_line("spate: warning: the memory limit is not enforced, since /proc/self/statm cannot be read");
    watch->peak_bytes = used_bytes(watch);
    uv_timer_init(config->loop, &watch->timer);
    watch->timer.data = watch;
    return watch;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void memory_watch_close(struct memory_watch *watch)
{
    meter_turn(false);
    if (watch->descriptor >= 0)
        close(watch->descriptor);
    uv_close((uv_handle_t *)&watch->timer, on_closed);
}
