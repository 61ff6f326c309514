/* What the script and the benchmark share. */
#ifndef CHECK_H
#define CHECK_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "probe_bindings.h"

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define GIVES(status, call) CHECK((call) == (status))
#define OK(call) GIVES(ZW_OK, call)

static inline void check(bool is_true, const char *text, const char *file, int line) {
    if (is_true) return;
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, text);
    exit(1);
}

static inline uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline void sleep_ms(long millis) {
    struct timespec length = {0, millis * 1000000};
    nanosleep(&length, NULL);
}

/* Connects with the token in a variable, and the content in `options`. */
static inline zw_status log_in_with(zw_client client, const char *variable, probe_Options options) {
    zw_string gateway = zw_text(getenv("PROBE_GATEWAY"));
    options.gateways = (probe_list_string){&gateway, 1};
    options.token = zw_text(getenv(variable));
    options.trust.tag = probe_Trust_InsecureDev;
    return probe_connect(client, &options);
}

static inline zw_status log_in(zw_client client, const char *variable) {
    return log_in_with(client, variable, (probe_Options){0});
}

#endif
