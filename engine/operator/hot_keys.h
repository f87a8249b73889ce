/* The most frequent keys of a sample, by the Space-Saving algorithm of Metwally, Agrawal and El Abbadi. */
#ifndef ENGINE_OPERATOR_HOT_KEYS_H
#define ENGINE_OPERATOR_HOT_KEYS_H

#include "engine/base/memory.h"
#include "engine/operator/tally.h"
#include "engine/topology/plan.h"
#include "proto/runner.pb-c.h"

enum {
    HOT_KEY_COUNTERS = 64, /* a key with more than one such part of the rows is sure to have one */
    MAX_HOT_KEYS = 5,
    MAX_HOT_KEY_BYTES = 80,
};

struct key_counter {
    uint64_t hash;
    uint32_t group;
    bool has_text;
    double weight;
    double inherited; /* the part of that which came from the keys that had the counter before */
};

/* Zero is a valid empty one. */
struct hot_keys {
    struct key_counter counters[HOT_KEY_COUNTERS];
    char texts[HOT_KEY_COUNTERS][MAX_HOT_KEY_BYTES + 1];
};

struct key_sample {
    const struct plan_input *input;
    const spate_batch *batch;
    uint32_t row;
    uint64_t hash;
    uint32_t group;
};

void hot_keys_add(struct hot_keys *keys, const struct key_sample *sample, double weight);
void hot_keys_scale(struct hot_keys *keys, double factor);
void hot_keys_drop_group(struct hot_keys *keys, uint32_t group);

/* Lists those that stand out, if any. The tally has had the same samples. */
void hot_keys_describe(const struct hot_keys *keys, const struct tally *tally, struct arena *arena,
                       Spate__TaskMetrics__Spread *spread);

#endif
