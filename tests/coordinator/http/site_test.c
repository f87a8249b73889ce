#include "coordinator/http/site.h"

#include "tests/support/suite.h"

static bool admits(const struct site *site, const char *host, const char *origin)
{
    return site_admit(site, host, origin, NULL) == 0;
}

START_TEST(on_loopback_only_its_own_names_are_admitted)
{
    struct http_settings settings = {.names = (char *[]){"proxy.example"}, .name_count = 1};
    struct site site = {&settings, {"127.0.0.1", 80}, {"hub.example", 7627}, .is_loopback = true};
    static const char *const own[] = {"127.0.0.1", "127.0.0.2:9", "LocalHost:8080",
                                      "[::1]",     "[::1]:80",    "proxy.example"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        ck_assert_msg(admits(&site, own[i], NULL), "%s", own[i]);
    static const char *const foreign[] = {NULL,
                                          "",
                                          ":80",
                                          "0.0.0.0",
                                          "192.0.2.1",
                                          "hub.example",
                                          "::1",
                                          "localhost:x",
                                          "localhost.example",
                                          "127.0.0.1.example",
                                          "localhost:80@other.example"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        ck_assert_msg(!admits(&site, foreign[i], NULL), "number %zu", i);
}
END_TEST

START_TEST(on_a_network_numbers_and_the_advertised_name_are_too)
{
    struct site site = {
        &(struct http_settings){0}, {"0.0.0.0", 80}, {"hub.example", 7627}, .is_loopback = false};
    ck_assert(admits(&site, "192.0.2.1:80", NULL));
    ck_assert(admits(&site, "[2001:db8::1]", NULL));
    ck_assert(admits(&site, "hub.example", NULL));
    ck_assert(!admits(&site, "other.example", NULL));
}
END_TEST

START_TEST(an_origin_must_be_the_host_and_no_less_secure)
{
    struct http_settings settings = {0};
    struct site site = {&settings, {"127.0.0.1", 80}, .is_loopback = true};
    ck_assert(admits(&site, "localhost:81", "http://localhost:81"));
    ck_assert(admits(&site, "localhost:81", "https://localhost:81"));
    static const char *const foreign[] = {"", "null", "http://localhost", "http://localhost:810",
                                          "http://127.0.0.1:81"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        ck_assert_msg(!admits(&site, "localhost:81", foreign[i]), "%s", foreign[i]);
    settings.certificate_path = "server.pem";
    ck_assert(admits(&site, "localhost:81", "https://localhost:81"));
    ck_assert(!admits(&site, "localhost:81", "http://localhost:81"));
}
END_TEST

TEST_SUITE("http site", on_loopback_only_its_own_names_are_admitted,
           on_a_network_numbers_and_the_advertised_name_are_too,
           an_origin_must_be_the_host_and_no_less_secure)
