#include "operators/connectors/kafka/client.h"

#include <stdio.h>

#include "engine/crypto/issue.h"

DYNAMIC_DEFINE(rdkafka, RDKAFKA_FUNCTIONS, "librdkafka.so.1", "librdkafka1");

enum {
    SOUND_SCRAM_VERSION = 0x02060100 /* earlier ones repeat their nonce */
};

/* ---- Callbacks ---- */

/* A connection that breaks during a handshake has the same codes as one that is refused. */
static bool is_refusal(int code, const char *reason)
{
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
        return !strstr(reason, "Local: ");
    return strstr(reason, "certificate verify failed") || strstr(reason, "alert bad certificate") ||
           strstr(reason, "alert certificate") || strstr(reason, "alert unknown ca");
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *context)
{
    struct kafka_client *client = context;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        client->is_down = true;
    } else if (code == RD_KAFKA_RESP_ERR__FATAL) {
        char detail[KAFKA_REASON_BYTES];
        client->failure = rdkafka.rd_kafka_fatal_error(handle, detail, sizeof detail);
    } else if (!client->is_refused) {
        client->is_refused = is_refusal(code, reason);
        snprintf(client->reason, sizeof client->reason, "%s", reason);
    }
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context)
{
    (void)handle;
    struct kafka_client *client = context;
    client->delivered += !message->err;
    if (!client->failure)
        client->failure = message->err;
}

static void log_debugging(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    (void)level;
    const struct kafka_client *client = rdkafka.rd_kafka_opaque(handle);
    spate_log(client->task, "%s: %s", facility, text);
}

/* ---- Opening ---- */

static int set(spate_task *task, rd_kafka_conf_t *configuration, const char *name, const char *value)
{
    char reason[KAFKA_REASON_BYTES];
    if (value &&
        rdkafka.rd_kafka_conf_set(configuration, name, value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
        return spate_give_up(task, "librdkafka refuses the property '%s': %s", name, reason);
    return SPATE_OK;
}

static int set_all(spate_task *task, rd_kafka_conf_t *configuration, const char *const *settings)
{
    for (; *settings; settings += 2) {
        if (set(task, configuration, settings[0], settings[1]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int set_login(spate_task *task, rd_kafka_conf_t *configuration, const struct kafka_options *options)
{
    static const char *const mechanisms[] = {[SASL_PLAIN] = "PLAIN",
                                             [SASL_SCRAM_SHA_256] = "SCRAM-SHA-256",
                                             [SASL_SCRAM_SHA_512] = "SCRAM-SHA-512"};
    struct buffer password = {0};
    int status = secret_read(task, &options->password, &password);
    // clang-format off
    const char *const settings[] = {
        "security.protocol", options->tls ? "sasl_ssl" : "sasl_plaintext",
        "sasl.mechanism", mechanisms[options->sasl],
        "sasl.username", options->user,
        "sasl.password", buffer_text(&password),
        NULL,
    };
    // clang-format on
    if (status == SPATE_OK)
        status = set_all(task, configuration, settings);
    secret_buffer_fini(&password);
    return status;
}

static int configure(spate_task *task, rd_kafka_conf_t *configuration, const struct kafka_options *options,
                     const char *const *settings)
{
    // clang-format off
    const char *const shared[] = {
        "bootstrap.servers", options->brokers,
        "client.id", "spate",
        "allow.auto.create.topics", "false",
        "socket.keepalive.enable", "true",
        "socket.nagle.disable", "true",
        "reconnect.backoff.max.ms", "2000",
        "security.protocol", options->tls ? "ssl" : "plaintext",
        "ssl.endpoint.identification.algorithm", "https",
        "ssl.ca.location", options->tls_files.ca_file,
        "ssl.certificate.location", options->tls_files.cert_file,
        "ssl.key.location", options->tls_files.key_file,
        "log.queue", kafka_property(options, "debug") ? "true" : "false",
        NULL,
    };
    // clang-format on
    if (set_all(task, configuration, shared) || set_all(task, configuration, settings) ||
        (options->user && set_login(task, configuration, options)))
        return SPATE_FAILED;
    for (uint32_t i = 0; options->properties && i < spate_node_count(options->properties); i++) {
        if (set(task, configuration, spate_node_text(spate_node_key_at(options->properties, i)),
                spate_node_text(spate_node_at(options->properties, i))))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int kafka_open(spate_task *task, struct kafka_client *client, const struct kafka_options *options,
               rd_kafka_type_t type, const char *const *settings)
{
    struct error error;
    if (dynamic_load(&rdkafka_library, &error))
        return spate_give_up(task, "%s", error.message);
    *client = (struct kafka_client){.task = task};
    bool is_debugging = kafka_property(options, "debug");
    rd_kafka_conf_t *configuration = rdkafka.rd_kafka_conf_new();
    rdkafka.rd_kafka_conf_set_opaque(configuration, client);
    rdkafka.rd_kafka_conf_set_error_cb(configuration, on_error);
    rdkafka.rd_kafka_conf_set_log_cb(configuration, is_debugging ? log_debugging : NULL);
    if (type == RD_KAFKA_PRODUCER)
        rdkafka.rd_kafka_conf_set_dr_msg_cb(configuration, on_delivery);
    char reason[KAFKA_REASON_BYTES];
    if (configure(task, configuration, options, settings) == SPATE_OK &&
        !(client->handle = rdkafka.rd_kafka_new(type, configuration, reason, sizeof reason)))
        spate_give_up(task, "cannot make a Kafka client: %s", reason);
    if (!client->handle) {
        rdkafka.rd_kafka_conf_destroy(configuration);
        return SPATE_FAILED;
    }
    if (is_debugging)
        rdkafka.rd_kafka_set_log_queue(client->handle, NULL);
    return SPATE_OK;
}

void kafka_close(struct kafka_client *client)
{
    if (client->handle)
        rdkafka.rd_kafka_destroy(client->handle);
    *client = (struct kafka_client){0};
}

/* ---- Errors ---- */

int kafka_poll(struct kafka_client *client, int timeout_ms, bool was_accepted)
{
    rdkafka.rd_kafka_poll(client->handle, timeout_ms);
    if (!client->is_refused)
        return SPATE_OK;
    bool may_be_library = strstr(client->reason, "SCRAM") && rdkafka.rd_kafka_version() < SOUND_SCRAM_VERSION;
    /* A restart reads the files again, which may have been renewed. */
    return (was_accepted ? spate_fail : spate_give_up)(
        client->task, "cannot connect to Kafka: %s%s", client->reason,
        may_be_library ? "; SCRAM with Kafka 4 needs librdkafka 2.6.1, and this worker's is older" : "");
}

bool kafka_error_is_lasting(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
    /* librdkafka would go on after the messages that it cannot read. */
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
        return true;
    default:
        return false;
    }
}

/* ---- Requests ---- */

rd_kafka_resp_err_t kafka_count_partitions(rd_kafka_t *handle, rd_kafka_topic_t *topic, int timeout_ms,
                                           int32_t *count)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rdkafka.rd_kafka_metadata(handle, false, topic, &metadata, timeout_ms);
    if (code)
        return code;
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *count = code ? 0 : metadata->topics[0].partition_cnt;
    rdkafka.rd_kafka_metadata_destroy(metadata);
    return code || *count > 0 ? code : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
}
