#include "worker/runner/discretion.h"

#include <string.h>
#include <xxhash.h>

#include "engine/base/log.h"

struct error discretion_conceal_failure(const struct discretion *discretion, const char *operator_name,
                                        const struct error *failure)
{
    struct error concealed;
    log_private_line("%s", failure->message);
    error_format(&concealed, failure->code,
                 "operator '%s' failed; the reason may quote protected rows, and is in %s", operator_name,
                 discretion->log_place);
    return concealed;
}

static bool is_news(struct discretion *discretion, const char *operator_name, const char *key)
{
    uint64_t hash = XXH3_64bits_withSeed(key, strlen(key), XXH3_64bits(operator_name, strlen(operator_name)));
    for (uint32_t i = 0; i < MIN_OF(discretion->logged_key_count, DISCRETION_REMEMBERED_KEYS); i++) {
        if (discretion->logged_keys[i] == hash)
            return false;
    }
    discretion->logged_keys[discretion->logged_key_count++ % DISCRETION_REMEMBERED_KEYS] = hash;
    return true;
}

void discretion_conceal_hot_keys(struct discretion *discretion, const char *operator_name,
                                 Spate__TaskMetrics__Spread *spread, struct arena *arena)
{
    for (size_t i = 0; spread && i < spread->n_hot_keys; i++) {
        Spate__TaskMetrics__HotKey *key = spread->hot_keys[i];
        if (is_news(discretion, operator_name, key->text))
            log_private_line("%s: a hot key in group %u is '%s'", operator_name, key->group, key->text);
        key->text = arena_format(arena, "(protected, in group %u)", key->group);
    }
}
