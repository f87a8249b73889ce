/* The options that kafka-read and kafka-write share. */
#ifndef OPERATORS_CONNECTORS_KAFKA_OPTIONS_H
#define OPERATORS_CONNECTORS_KAFKA_OPTIONS_H

#include "operators/connectors/common/credentials.h"

enum sasl_mechanism {
    SASL_PLAIN,
    SASL_SCRAM_SHA_256,
    SASL_SCRAM_SHA_512,
};

struct kafka_options {
    const char *brokers;
    bool tls;
    struct tls_options tls_files;
    const char *user;
    struct secret_options password;
    int sasl; /* enum sasl_mechanism */
    const spate_node *properties;
};

// clang-format off
#define KAFKA_AT(at, member) ((at) + offsetof(struct kafka_options, member))

/* Rows of an option table, for a struct at this offset. */
#define KAFKA_BROKERS_OPTION(at)                                                                          \
    {"brokers", SPATE_OPTION_STRING, KAFKA_AT(at, brokers), .flags = SPATE_OPTION_REQUIRED,               \
     .help = "HOST:PORT of one or more brokers, separated by commas."}

#define KAFKA_CONNECTION_OPTIONS(at)                                                                      \
    {"tls", SPATE_OPTION_BOOL, KAFKA_AT(at, tls), .fallback = "false",                                    \
     .help = "Whether to connect by TLS, which `ca_file` and `cert_file` also turn on."},                 \
    TLS_CLIENT_OPTIONS(KAFKA_AT(at, tls_files)),                                                          \
    {"user", SPATE_OPTION_STRING, KAFKA_AT(at, user), .help = "The name to log in with by SASL."}, \
    SECRET_OPTIONS("password", KAFKA_AT(at, password), "The user's password."),                           \
    {"sasl", SPATE_OPTION_CHOICE, KAFKA_AT(at, sasl), .choices = "plain|scram-sha-256|scram-sha-512",     \
     .fallback = "plain", .help = "How the password is proved."},                                         \
    {"properties", SPATE_OPTION_NODE, KAFKA_AT(at, properties), .choices = "{name: value}",               \
     .help = "Further settings of librdkafka, except those that the guarantee depends on."}
// clang-format on

int kafka_plan(spate_plan *plan, struct kafka_options *options) MUST_CHECK;

/* Refuses a name that Kafka allows no topic to have. */
int kafka_plan_topic(spate_plan *plan, const spate_node *name) MUST_CHECK;

/* The value under `properties`, or NULL. */
const char *kafka_property(const struct kafka_options *options, const char *name);

#endif
