/* Where the tasks of one runner leave samples, with a tap for each operator. A tap takes rejected rows at all
 * times, and other tuples only while it is leased. Each kind has an allowance that collecting tops up, so a
 * slow stream is sampled whole and a fast one costs no more. */
#ifndef ENGINE_OPERATOR_TAP_H
#define ENGINE_OPERATOR_TAP_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/base/clock.h"
#include "engine/topology/plan.h"
#include "proto/runner.pb-c.h"

#define SAMPLE_KIND(name) SPATE__SAMPLE__KIND__##name

/* The coordinator counts on this much of a lease. Runners keep it a little longer. */
#define TAP_LEASE_NS (5 * SECOND_NS)

enum {
    SAMPLE_KIND_COUNT = SAMPLE_KIND(PUNCTUATION) + 1
};

struct tap {
    atomic_bool is_leased;
    _Atomic uint32_t newcomers;
    _Atomic uint32_t allowance[SAMPLE_KIND_COUNT];
    _Atomic uint64_t left_out[SAMPLE_KIND_COUNT];
    int64_t lease_end_ns;

    pthread_mutex_t lock; /* guards the rest */
    Spate__Sample **samples;
    size_t sample_count;
};

/* Whether such samples could show a protected field in the clear, and so may not leave their worker. */
bool samples_are_withheld(const Spate__Graph__Operator *described, bool of_rejected_rows);

/* ---- For the runner's loop. The time is steady. ---- */

struct tap *taps_new(uint32_t count);
void taps_free(struct tap *taps, uint32_t count);
void tap_lease(struct tap *tap, int64_t now_ns, bool is_for_newcomer);

/* Four times a second. Returns false if there is nothing to tell; else call samples_fini afterwards. */
bool tap_collect(struct tap *tap, int64_t now_ns, Spate__Samples *collected);
void samples_fini(Spate__Samples *collected);

/* ---- For tasks ---- */

static inline bool tap_is_leased(const struct tap *tap)
{
    return tap && atomic_load_explicit(&tap->is_leased, memory_order_relaxed);
}

/* How many of these tuples may be added. The others are counted as left out. */
uint32_t tap_claim(struct tap *tap, Spate__Sample__Kind kind, uint32_t wanted);
void tap_add(struct tap *tap, const Spate__Sample *sample); /* copies it */

#endif
