#include "engine/operator/meter.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/topology/plan.h"

enum {
    STAT_BYTES = 4096,
    MINOR_FAULTS_AFTER_NAME = 8, /* their place in /proc/PID/stat */
};

struct gauge {
    pid_t thread;
    uint32_t stage;
    _Atomic uint32_t running;
    _Atomic uint64_t switches; /* while the meter was on */

    uint32_t period; /* in which `faults` was read */
    uint64_t faults;

    uint64_t seen_switches, seen_faults; /* by meter_charge_long_callbacks */
    uint32_t seen_period;
};

static _Thread_local struct gauge own = {.running = METER_NOBODY};
static _Atomic uint32_t period; /* odd while it is on */
static _Atomic uint64_t charged_faults[PLAN_MAX_OPERATORS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the list */
static struct gauge **gauges;
static size_t gauge_count;

void meter_attach_thread(uint32_t stage)
{
    own.thread = gettid();
    own.stage = stage;
    pthread_mutex_lock(&lock);
    *ARRAY_PUSH(gauges, gauge_count) = &own;
    pthread_mutex_unlock(&lock);
}

void meter_detach_thread(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = gauge_count; i-- > 0;) {
        if (gauges[i] == &own)
            ARRAY_REMOVE(gauges, gauge_count, i);
    }
    pthread_mutex_unlock(&lock);
}

void meter_switch(uint32_t operator_index)
{
    uint32_t now = atomic_load_explicit(&period, memory_order_relaxed);
    struct rusage usage;
    if (UNLIKELY(now % 2) && getrusage(RUSAGE_THREAD, &usage) == 0) {
        uint32_t running = own.running;
        if (own.period == now && running != METER_NOBODY)
            charged_faults[running] += (uint64_t)usage.ru_minflt - own.faults;
        own.period = now;
        own.faults = (uint64_t)usage.ru_minflt;
        own.switches++;
    }
    atomic_store_explicit(&own.running, operator_index, memory_order_relaxed);
}

void meter_turn(bool is_on)
{
    if (period % 2 != is_on)
        period++;
}

/* 0 if they cannot be read. */
static uint64_t faults_of(const struct gauge *gauge)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)gauge->thread);
    struct buffer text = {0};
    const char *at = file_read(path, STAT_BYTES, &text, NULL) ? NULL : strrchr(buffer_text(&text), ')');
    for (int field = 0; at && field < MINOR_FAULTS_AFTER_NAME; field++)
        at = strchr(at + 1, ' ');
    uint64_t faults = at ? strtoull(at, NULL, 10) : 0;
    buffer_fini(&text);
    return faults;
}

void meter_charge_long_callbacks(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < gauge_count; i++) {
        struct gauge *gauge = gauges[i];
        uint64_t faults = faults_of(gauge), switches = gauge->switches;
        uint32_t running = gauge->running;
        if (gauge->seen_period == period && switches == gauge->seen_switches && running != METER_NOBODY &&
            faults > gauge->seen_faults)
            charged_faults[running] += faults - gauge->seen_faults;
        gauge->seen_period = period;
        gauge->seen_switches = switches;
        gauge->seen_faults = faults;
    }
    pthread_mutex_unlock(&lock);
}

uint64_t meter_bytes(uint32_t operator_index)
{
    return charged_faults[operator_index] * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint32_t meter_hungriest_stage(void)
{
    uint32_t stage = METER_NOBODY;
    uint64_t most = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < gauge_count; i++) {
        uint64_t faults = faults_of(gauges[i]);
        if (faults > most) {
            most = faults;
            stage = gauges[i]->stage;
        }
    }
    pthread_mutex_unlock(&lock);
    return stage;
}
