#include "operators/connectors/mqtt/broker.h"

#include <strings.h>

#include "engine/base/memory.h"
#include "engine/config/node.h"
#include "engine/crypto/issue.h"
#include "operators/connectors/mqtt/library.h"
#include "operators/connectors/mqtt/tls.h"
#include "operators/connectors/mqtt/topic.h"

enum {
    PLAIN_PORT = 1883,
    TLS_PORT = 8883,
};

/* Returns what follows it, or NULL if it is unknown. */
static const char *take_scheme(struct mqtt_broker *broker)
{
    static const struct {
        const char *text;
        bool has_tls;
    } schemes[] = {{"mqtt://", false}, {"tcp://", false}, {"mqtts://", true}, {"ssl://", true}};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(broker->url, schemes[i].text, strlen(schemes[i].text)) == 0) {
            broker->has_tls = schemes[i].has_tls;
            return broker->url + strlen(schemes[i].text);
        }
    }
    return strstr(broker->url, "://") ? NULL : broker->url;
}

static bool take_address(struct mqtt_broker *broker, const char *text)
{
    int size = (int)strcspn(text, "/");
    if (size == 0 || (text[size] && text[size + 1]))
        return false;
    bool has_port = memchr(text, ':', (size_t)size) && text[size - 1] != ']';
    char *whole = has_port ? string_format("%.*s", size, text)
                           : string_format("%.*s:%d", size, text, broker->has_tls ? TLS_PORT : PLAIN_PORT);
    int status = address_parse(whole, &broker->address, NULL);
    free(whole);
    return status == 0 && broker->address.port != 0 && !address_is_wildcard(&broker->address);
}

/* No message quotes it, since it may hold a password. */
static int plan_url(spate_plan *plan, struct mqtt_broker *broker)
{
    const spate_node *where = spate_plan_option(plan, "broker");
    if (strchr(broker->url, '@'))
        return spate_plan_error(plan, where, "'broker' takes no credentials; give 'user' and 'password'");
    if (where->unresolved)
        return SPATE_OK;
    const char *rest = take_scheme(broker);
    if (!rest || !take_address(broker, rest))
        return spate_plan_error(plan, where,
                                "'broker' must be HOST, HOST:PORT or [IPv6]:PORT, alone or after mqtt:// or "
                                "mqtts://");
    if (!broker->has_tls && (broker->tls.ca_file || broker->tls.cert_file))
        return spate_plan_error(plan, where, "certificates need a 'broker' that starts with mqtts://");
    return SPATE_OK;
}

static int plan_text(spate_plan *plan, const char *option, const char *text)
{
    const char *problem = text ? mqtt_text_problem(spate_text(text)) : NULL;
    return problem ? spate_plan_error(plan, spate_plan_option(plan, option), "'%s' %s", option, problem)
                   : SPATE_OK;
}

int mqtt_broker_plan(spate_plan *plan, struct mqtt_broker *broker)
{
    if (plan_url(plan, broker) || tls_plan(plan, &broker->tls, false) ||
        secret_plan(plan, "password", &broker->password) || plan_text(plan, "user", broker->user) ||
        plan_text(plan, "client_id", broker->client_id))
        return SPATE_FAILED;
    if (secret_is_given(&broker->password) && !broker->user)
        return spate_plan_error(plan, NULL, "a password needs a 'user'");
    return SPATE_OK;
}

int mqtt_broker_prepare(spate_task *task, const struct mqtt_broker *broker)
{
    struct error error;
    struct mqtt_tls tls = {0};
    struct buffer password = {0};
    bool has_failed = libmosquitto_load(&error) || secret_load(&broker->password, &password, &error) ||
                      (broker->has_tls && mqtt_tls_init(&tls, &broker->tls, broker->address.host, &error));
    mqtt_tls_fini(&tls);
    secret_buffer_fini(&password);
    return has_failed ? spate_fail(task, "%s", error.message) : SPATE_OK;
}
