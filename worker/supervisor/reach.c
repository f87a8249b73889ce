#include "worker/supervisor/reach.h"

#include <ctype.h>
#include <string.h>

#include "engine/base/memory.h"

static int take_advertised_host(struct reach *reach, const char *host, struct error *error)
{
    bool needs_brackets = strchr(host, ':') != strrchr(host, ':') && host[0] != '[';
    char *text = string_format(needs_brackets ? "[%s]:0" : "%s:0", host);
    struct address address;
    bool is_valid = address_parse(text, &address, NULL) == 0 && !address_is_wildcard(&address);
    free(text);
    if (!is_valid)
        return error_set(
            error, ERROR_INVALID,
            "--advertise takes a name or a number that others can reach, without a port, not '%s'", host);
    memcpy(reach->advertised_host, address.host, sizeof address.host);
    return 0;
}

/* Returns 0 unless a port and then `end` come next. */
static uint32_t read_port(const char **text, char end)
{
    char *after;
    unsigned long port = strtoul(*text, &after, 10);
    if (!isdigit((unsigned char)**text) || *after != end || port > UINT16_MAX)
        return 0;
    *text = after + 1;
    return (uint32_t)port;
}

static int take_ports(struct reach *reach, const char *range, struct error *error)
{
    const char *rest = range;
    reach->first_port = read_port(&rest, '-');
    reach->last_port = read_port(&rest, '\0');
    if (reach->first_port > 0 && reach->first_port <= reach->last_port)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "--ports takes FROM-TO, rising and within 1 to 65535, such as 7500-7519, not '%s'",
                     range);
}

int reach_init(struct reach *reach, const struct reach_settings *settings, struct error *error)
{
    *reach =
        (struct reach){.dials_only = settings->dials_only, .wants_compression = settings->wants_compression};
    if (settings->dials_only && (settings->advertised_host || settings->ports))
        return error_set(error, ERROR_INVALID, "with --dial-only runners listen nowhere, so leave out %s",
                         settings->ports ? "--ports" : "--advertise");
    if (settings->advertised_host && take_advertised_host(reach, settings->advertised_host, error))
        return ERROR_INVALID;
    return settings->ports ? take_ports(reach, settings->ports, error) : 0;
}

void reach_describe(const struct reach *reach, Spate__Boot *boot)
{
    boot->advertised_host = *reach->advertised_host ? (char *)reach->advertised_host : NULL;
    boot->has_first_port = boot->has_last_port = reach->first_port > 0;
    boot->first_port = reach->first_port;
    boot->last_port = reach->last_port;
    boot->has_dials_only = boot->dials_only = reach->dials_only;
    boot->has_wants_compression = boot->wants_compression = reach->wants_compression;
}
