// Preloaded into a server, it keeps the bytes that the process has allocated and not freed in the file
// `heap-PID` of the working directory. It needs glibc 2.33 or later.

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *report(void *unused) {
    char path[32];
    char draft[32];
    snprintf(path, sizeof path, "heap-%d", getpid());
    snprintf(draft, sizeof draft, "heap-%d.new", getpid());
    for (;; sleep(1)) {
        struct mallinfo2 heap = mallinfo2();
        FILE *file = fopen(draft, "w");
        if (file == NULL) {
            return unused;
        }
        fprintf(file, "%zu", heap.uordblks + heap.hblkhd);
        fclose(file);
        rename(draft, path);
    }
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, report, NULL);
}
