/* CURVE keys, as Z85 text, and the sockets that use them. */
#ifndef ENGINE_NET_CURVE_H
#define ENGINE_NET_CURVE_H

#include "engine/base/error.h"

enum {
    CURVE_KEY_BYTES = 32,
    CURVE_KEY_TEXT_BYTES = 41 /* with the final zero */
};

struct curve_pair {
    char public_key[CURVE_KEY_TEXT_BYTES];
    char secret_key[CURVE_KEY_TEXT_BYTES];
};

int curve_pair_generate(struct curve_pair *pair, struct error *error) MUST_CHECK;
bool curve_key_is_valid(const char *key);

/* Whether both keys are valid and belong together. */
bool curve_pair_is_valid(const struct curve_pair *pair);

/* Call these before binding or connecting. A server accepts any client unless its context has a ZAP handler,
 * so start that first and end it last. */
int curve_make_server(void *socket, const struct curve_pair *own, struct error *error) MUST_CHECK;
int curve_make_client(void *socket, const struct curve_pair *own, const char *server_key,
                      struct error *error) MUST_CHECK;

#endif
