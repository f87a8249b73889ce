#include "engine/net/curve.h"

#include <string.h>
#include <zmq.h>

#include "engine/net/zap.h"

int curve_pair_generate(struct curve_pair *pair, struct error *error)
{
    if (zmq_curve_keypair(pair->public_key, pair->secret_key) != 0)
        return error_from_errno(error, "cannot make a CURVE key pair");
    return 0;
}

bool curve_key_is_valid(const char *key)
{
    if (strlen(key) != CURVE_KEY_TEXT_BYTES - 1)
        return false;
    for (const char *at = key; *at; at++)
        if (*at <= ' ' || *at > '}')
            return false;
    uint8_t bytes[CURVE_KEY_BYTES];
    return zmq_z85_decode(bytes, key) != NULL;
}

bool curve_pair_is_valid(const struct curve_pair *pair)
{
    char derived[CURVE_KEY_TEXT_BYTES];
    return curve_key_is_valid(pair->secret_key) && zmq_curve_public(derived, pair->secret_key) == 0 &&
           strcmp(derived, pair->public_key) == 0;
}

static bool set_key(void *socket, int option, const char *key)
{
    return zmq_setsockopt(socket, option, key, CURVE_KEY_TEXT_BYTES) == 0;
}

int curve_make_server(void *socket, const struct curve_pair *own, struct error *error)
{
    int yes = 1;
    if (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) != 0 ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN, strlen(ZAP_DOMAIN)) != 0 ||
        !set_key(socket, ZMQ_CURVE_SECRETKEY, own->secret_key))
        return error_from_errno(error, "cannot set up a CURVE server");
    return 0;
}

int curve_make_client(void *socket, const struct curve_pair *own, const char *server_key, struct error *error)
{
    if (!curve_key_is_valid(server_key))
        return error_set(error, ERROR_INVALID, "'%s' is not a CURVE key", server_key);
    if (!set_key(socket, ZMQ_CURVE_SERVERKEY, server_key) ||
        !set_key(socket, ZMQ_CURVE_PUBLICKEY, own->public_key) ||
        !set_key(socket, ZMQ_CURVE_SECRETKEY, own->secret_key))
        return error_from_errno(error, "cannot set up a CURVE client");
    return 0;
}
