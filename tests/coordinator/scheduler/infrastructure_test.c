#include "coordinator/scheduler/infrastructure.h"

#include <math.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "tests/support/suite.h"

#define NODES "nodes: {a1: {site: a}, a2: {site: a}, b1: {site: b}, b2: {site: b}, c1: {site: c}}\n"

static struct infrastructure *parsed(const char *text)
{
    struct infrastructure *infrastructure;
    struct error error;
    ASSERT_OK(infrastructure_parse("infra.yaml", text, strlen(text), &infrastructure, &error), &error);
    return infrastructure;
}

static void assert_refused(unsigned line, const char *part, const char *text)
{
    struct infrastructure *infrastructure;
    struct error error;
    ASSERT_THAT(infrastructure_parse("infra.yaml", text, strlen(text), &infrastructure, &error) ==
                    ERROR_INVALID,
                "accepted: %s", text);
    char place[32];
    snprintf(place, sizeof place, "infra.yaml:%u: ", line);
    ASSERT_CONTAINS(error.message, place);
    ASSERT_CONTAINS(error.message, part);
}

/* -1 if they cannot talk. */
static int64_t delay_ms(const struct infrastructure *infrastructure, const char *one, const char *other)
{
    uint32_t from = infrastructure_find_node(infrastructure, one);
    uint32_t to = infrastructure_find_node(infrastructure, other);
    const struct link *link = infrastructure_link(infrastructure, from, to);
    ASSERT_THAT(link == infrastructure_link(infrastructure, to, from), "%s and %s disagree", one, other);
    return link ? link->delay_ns / MILLISECOND_NS : -1;
}

START_TEST(every_key_is_read)
{
    struct infrastructure *read = parsed(
        "categories: {legal: [location, owner], network: encryption}\n"
        "node_configs:\n"
        "  bare:\n"
        "  boxed: {offers: {isolation: vm}, speed: 0.9, exclusive: yes, launcher: [env, ./x]}\n"
        "link_configs:\n"
        "  open: {offers: {encryption: plain, ip: v4}}\n"
        "  six: {offers: {ip: v6}, overhead: 1.1, delay: 2ms}\n"
        "nodes:\n"
        "  e: {site: edge, cores: 2.5, price: 0.7, speed: 0.8, offers: {location: eu}, configs: [boxed]}\n"
        "  c: {site: cloud}\n"
        "links: [{between: [edge, c], delay: 4ms, price: 3, bandwidth: 2MB/s, configs: six}]\n");
    ck_assert(read->category_count == 2 && read->categories[0].objective_count == 2);
    ck_assert_str_eq(read->categories[1].objectives[0], "encryption");
    const struct node_config *bare = &read->node_configs[0], *boxed = &read->node_configs[1];
    ck_assert(bare->speed == 1 && !bare->is_exclusive && !bare->launcher && bare->offers.count == 0);
    ck_assert(boxed->speed == 0.9 && boxed->is_exclusive && !boxed->launcher[2]);
    ck_assert(strcmp(boxed->launcher[0], "env") == 0 && strcmp(boxed->launcher[1], "./x") == 0);
    const struct link_config *open = &read->link_configs[0], *six = &read->link_configs[1];
    ck_assert(open->is_plain && open->ip_version == 4 && open->overhead == 1 && open->offers.count == 2);
    ck_assert(!six->is_plain && six->ip_version == 6 && six->overhead == 1.1);
    ck_assert_int_eq(six->delay_ns, 2 * MILLISECOND_NS);
    ck_assert_str_eq(offers_find(&six->offers, "encryption"), "encrypted");
    const struct node *edge = &read->nodes[0];
    ck_assert(edge->cores == 2.5 && edge->price == 0.7 && edge->speed == 0.8 && edge->configs == 2);
    ck_assert_str_eq(offers_find(&edge->offers, "location"), "eu");
    ck_assert(read->nodes[1].configs == 3 && strcmp(read->sites[read->nodes[1].site], "cloud") == 0);
    const struct link *link = infrastructure_link(read, 1, 0);
    ck_assert(link == read->links && link->price == 3 && link->bandwidth == 2e6 && link->configs == 2);
    ck_assert(!link->ends[0].is_node && link->ends[1].is_node && link->ends[1].index == 1);
    infrastructure_free(read);
}
END_TEST

START_TEST(names_alone_are_enough)
{
    struct infrastructure *read = parsed("nodes:\n  a:\n  b:\n");
    ck_assert(read->site_count == 1 && read->node_config_count == 1 && read->link_config_count == 1);
    ck_assert(read->nodes[1].cores == 1 && read->nodes[1].speed == 1 && read->nodes[1].price == 0);
    ck_assert_str_eq(offers_find(&read->node_configs[0].offers, "isolation"), "process");
    ck_assert_str_eq(offers_find(&read->link_configs[0].offers, "encryption"), "encrypted");
    ck_assert(!read->link_configs[0].is_plain && read->category_count == 3);
    const struct link *link = infrastructure_link(read, 0, 1);
    ck_assert(link->delay_ns == 0 && link->price == 0 && isinf(link->bandwidth) && link->configs == 1);
    ck_assert_uint_eq(infrastructure_find_node(read, "c"), INFRASTRUCTURE_NONE);
    infrastructure_free(read);

    read = parsed("nodes: {a: {offers: {isolation: vm, network: wired}}}");
    ck_assert(!offers_find(&read->node_configs[0].offers, "isolation") && read->category_count == 2);
    infrastructure_free(read);
}
END_TEST

START_TEST(the_most_specific_link_holds)
{
    struct infrastructure *read = parsed(NODES "links:\n"
                                               "  - {between: [a, b], delay: 1ms}\n"
                                               "  - {between: [b, b], delay: 2ms}\n"
                                               "  - {between: [a2, b], delay: 3ms}\n"
                                               "  - {between: [a, b2], delay: 4ms}\n"
                                               "  - {between: [c1, a1], delay: 5ms}\n"
                                               "  - {between: [a1, c], delay: 6ms}\n");
    ck_assert_int_eq(delay_ms(read, "a1", "b1"), 1);
    ck_assert_int_eq(delay_ms(read, "b1", "b2"), 2);
    ck_assert_int_eq(delay_ms(read, "a2", "b1"), 3);
    ck_assert_int_eq(delay_ms(read, "a1", "b2"), 4);
    ck_assert_int_eq(delay_ms(read, "a2", "b2"), 3);
    ck_assert_int_eq(delay_ms(read, "a1", "c1"), 5);
    ck_assert_int_eq(delay_ms(read, "a1", "a2"), 0);
    ck_assert_int_eq(delay_ms(read, "b1", "b1"), 0);
    ck_assert_int_eq(delay_ms(read, "a2", "c1"), -1);
    infrastructure_free(read);
}
END_TEST

START_TEST(bandwidth_is_in_bytes_or_bits)
{
    static const char *const spellings[] = {"12.5MB",    "12.5MB/s", "12500000",
                                            "100Mbit/s", "100Mbps",  "0.1 Gbit"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char text[200];
        snprintf(text, sizeof text, NODES "links: [{between: [a, b], bandwidth: %s}]", spellings[i]);
        struct infrastructure *read = parsed(text);
        ck_assert_double_eq(read->links[0].bandwidth, 12.5e6);
        infrastructure_free(read);
    }
}
END_TEST

START_TEST(a_launcher_is_found_from_the_file)
{
    static const char text[] = "node_configs: {boxed: {launcher: [./box.sh, ./x]}}\n" NODES;
    struct arena arena = {0};
    struct error error;
    char *folder = realpath(scratch_folder(), NULL);
    const char *path = arena_format(&arena, "%s/infra.yaml", folder);
    struct infrastructure *read;
    ck_assert_int_eq(infrastructure_read(path, &read, &error), ERROR_INVALID);
    ASSERT_OK(file_replace(path, text, sizeof text - 1, 0600, &error), &error);
    ASSERT_OK(infrastructure_read(path, &read, &error), &error);
    ck_assert_str_eq(read->node_configs[0].launcher[0], arena_format(&arena, "%s/box.sh", folder));
    ck_assert_str_eq(read->node_configs[0].launcher[1], "./x");
    infrastructure_free(read);
    arena_fini(&arena);
    free(folder);
}
END_TEST

START_TEST(thousands_of_nodes_and_links_are_all_found)
{
    enum {
        NODE_COUNT = 2000,
        SITE_COUNT = 100
    };
    struct buffer text = {0};
    buffer_append_text(&text, "nodes:\n");
    for (int i = 0; i < NODE_COUNT; i++)
        buffer_printf(&text, "  n%d: {site: s%d, cores: 8}\n", i, i % SITE_COUNT);
    buffer_append_text(&text, "links:\n");
    for (int one = 0; one < SITE_COUNT; one++) {
        for (int other = 0; other < one; other++)
            buffer_printf(&text, "  - {between: [s%d, s%d], delay: %dms}\n", one, other, one * 100 + other);
    }
    struct infrastructure *read = parsed(buffer_text(&text));
    for (int i = 0; i < NODE_COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        int site = i % SITE_COUNT;
        int64_t expected = site == 42 ? 0 : MAX_OF(site, 42) * 100 + MIN_OF(site, 42);
        ASSERT_THAT(delay_ms(read, name, "n142") == expected, "the wrong link from %s", name);
    }
    infrastructure_free(read);
    buffer_fini(&text);
}
END_TEST

START_TEST(sixty_four_configurations_fit)
{
    struct buffer text = {0};
    buffer_append_text(&text, NODES "node_configs:\n");
    for (int i = 0; i < INFRASTRUCTURE_MAX_CONFIGS; i++)
        buffer_printf(&text, "  c%d:\n", i);
    struct infrastructure *read = parsed(buffer_text(&text));
    ck_assert(read->nodes[0].configs == UINT64_MAX);
    infrastructure_free(read);
    buffer_append_text(&text, "  more:\n");
    assert_refused(67, "limit of 64", buffer_text(&text));
    buffer_fini(&text);
}
END_TEST

START_TEST(mistakes_are_explained)
{
    assert_refused(1, "holds nothing", "");
    assert_refused(1, "did you mean 'nodes'?", "node: {a: {}}");
    assert_refused(1, "'nodes' is missing", "links: []");
    assert_refused(1, "'nodes' takes a map", "nodes: [a, b]");
    assert_refused(2, "'a b' cannot name", "nodes:\n  a b: {}");
    assert_refused(2, "did you mean 'cores'?", "nodes:\n  a: {core: 1}");
    assert_refused(2, "below the minimum", "nodes:\n  a: {speed: 0}");
    assert_refused(2, "did you mean 'process'?", "nodes:\n  a: {configs: [proces]}");
    assert_refused(2, "not a list", "nodes:\n  a: {offers: {disk: [ssd, hdd]}}");
    assert_refused(2, "'trust' needs a colon and a space", "nodes:\n  a: {offers: {trust:high}}");
    assert_refused(2, "no shell reads it", NODES "node_configs: {c: {launcher: sudo box}}");
    assert_refused(2, "'node_configs' takes a map", NODES "node_configs: [c]");
    assert_refused(2, "'encrypted' or 'plain', not 'none'",
                   NODES "link_configs: {c: {offers: {encryption: none}}}");
    assert_refused(2, "'v4' or 'v6', not '6'", NODES "link_configs: {c: {offers: {ip: 6}}}");
    assert_refused(2, "'x' is already in the category 'p'", NODES "categories: {p: [x], q: [x]}");
    assert_refused(2, "cannot be named 'all'", NODES "categories: {all: [x]}");
    assert_refused(2, "cannot be named 'isolation'", NODES "categories: {isolation: [x]}");
    assert_refused(2, "'links' takes a list", NODES "links: {between: [a, b]}");
    assert_refused(2, "two sites or nodes", NODES "links: [{between: [a, b, c]}]");
    assert_refused(2, "did you mean 'a1'?", NODES "links: [{between: [A1, b]}]");
    assert_refused(2, "no link to itself", NODES "links: [{between: [a1, a1]}]");
    assert_refused(2, "delay: '5'", NODES "links: [{between: [a, b], delay: 5}]");
    assert_refused(2, "such as 12MB/s", NODES "links: [{between: [a, b], bandwidth: fast}]");
    assert_refused(4, "line 3 already has", NODES "links:\n- between: [a, b]\n- between: [b, a]");
    assert_refused(2, "both a site and a node",
                   "nodes: {a: {site: b}, b: {site: c}}\nlinks: [{between: [b, c]}]");
}
END_TEST

TEST_SUITE("infrastructure", every_key_is_read, names_alone_are_enough, the_most_specific_link_holds,
           bandwidth_is_in_bytes_or_bits, a_launcher_is_found_from_the_file,
           thousands_of_nodes_and_links_are_all_found, sixty_four_configurations_fit, mistakes_are_explained)
