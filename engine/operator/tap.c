#include "engine/operator/tap.h"

#include "engine/base/protobuf.h"

#define LEASE_MARGIN_NS SECOND_NS

static const struct {
    uint32_t most, per_collection;
} ALLOWANCES[SAMPLE_KIND_COUNT] = {
    [SAMPLE_KIND(ROW)] = {500, 50},   [SAMPLE_KIND(REJECTED)] = {100, 10},  [SAMPLE_KIND(WATERMARK)] = {8, 2},
    [SAMPLE_KIND(BARRIER)] = {32, 4}, [SAMPLE_KIND(PUNCTUATION)] = {32, 4},
};

bool samples_are_withheld(const Spate__Graph__Operator *described, bool of_rejected_rows)
{
    return described->is_protected && (of_rejected_rows || !described->emits_openly);
}

struct tap *taps_new(uint32_t count)
{
    struct tap *taps = memory_new(count, sizeof *taps);
    for (struct tap *tap = taps; tap < taps + count; tap++) {
        pthread_mutex_init(&tap->lock, NULL);
        for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
            tap->allowance[kind] = ALLOWANCES[kind].most;
    }
    return taps;
}

void taps_free(struct tap *taps, uint32_t count)
{
    for (struct tap *tap = taps; tap < taps + count; tap++) {
        samples_fini(&(Spate__Samples){.samples = tap->samples, .n_samples = tap->sample_count});
        pthread_mutex_destroy(&tap->lock);
    }
    free(taps);
}

void tap_lease(struct tap *tap, int64_t now_ns, bool is_for_newcomer)
{
    tap->lease_end_ns = now_ns + TAP_LEASE_NS + LEASE_MARGIN_NS;
    tap->newcomers += is_for_newcomer;
    tap->is_leased = true;
}

bool tap_collect(struct tap *tap, int64_t now_ns, Spate__Samples *collected)
{
    if (tap->is_leased && now_ns >= tap->lease_end_ns)
        tap->is_leased = false;
    spate__samples__init(collected);
    pthread_mutex_lock(&tap->lock);
    collected->samples = tap->samples;
    collected->n_samples = tap->sample_count;
    tap->samples = NULL;
    tap->sample_count = 0;
    pthread_mutex_unlock(&tap->lock);
    collected->rows_left_out = atomic_exchange(&tap->left_out[SAMPLE_KIND(ROW)], 0);
    collected->rejected_left_out = atomic_exchange(&tap->left_out[SAMPLE_KIND(REJECTED)], 0);
    /* Tasks only take from an allowance, so this cannot overfill it. */
    for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        uint32_t used = ALLOWANCES[kind].most - tap->allowance[kind];
        tap->allowance[kind] += MIN_OF(used, ALLOWANCES[kind].per_collection);
    }
    return collected->n_samples || collected->rows_left_out || collected->rejected_left_out;
}

void samples_fini(Spate__Samples *collected)
{
    for (size_t i = 0; i < collected->n_samples; i++)
        protobuf_free(collected->samples[i]);
    free(collected->samples);
}

uint32_t tap_claim(struct tap *tap, Spate__Sample__Kind kind, uint32_t wanted)
{
    uint32_t allowance = tap->allowance[kind];
    while (allowance > 0 && !atomic_compare_exchange_weak(&tap->allowance[kind], &allowance,
                                                          allowance - MIN_OF(allowance, wanted)))
        continue;
    if (wanted <= allowance)
        return wanted;
    tap->left_out[kind] += wanted - allowance;
    return allowance;
}

void tap_add(struct tap *tap, const Spate__Sample *sample)
{
    Spate__Sample *copy = protobuf_copy(&sample->base);
    pthread_mutex_lock(&tap->lock);
    *ARRAY_PUSH(tap->samples, tap->sample_count) = copy;
    pthread_mutex_unlock(&tap->lock);
}
