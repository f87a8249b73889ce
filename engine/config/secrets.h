/* Values that must appear in no message: secret options, and what came from the environment. */
#ifndef ENGINE_CONFIG_SECRETS_H
#define ENGINE_CONFIG_SECRETS_H

#include "engine/base/common.h"

/* Zero is a valid empty list. */
struct secrets {
    struct secret *list;
    size_t count;
};

/* Copies both texts. */
void secrets_add(struct secrets *secrets, const char *value, const char *stand_in);
void secrets_fini(struct secrets *secrets);

/* Replaces each secret in `message`, and each 'quoted' part of one, by its stand-in. A secret of under four
 * bytes is replaced only where it is a word of its own. The result is cut to fit `capacity`. */
void secrets_hide(const struct secrets *secrets, char *message, size_t capacity);

#endif
