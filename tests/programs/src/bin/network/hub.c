/* usage: hub MILLISECONDS DEVICE...
 * Repeats each frame on all the other devices, so much later. It does the work of netem, which not
 * every kernel has, and ends with its parent. */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

enum { MOST_PORTS = 8, LONGEST = 1 << 17 };

struct frame {
    struct frame *next;
    double due;
    int port;
    size_t len;
    char bytes[];
};

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int open_port(const char *device) {
    struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
    int port = socket(AF_PACKET, SOCK_RAW, 0), on = 1;
    address.sll_ifindex = if_nametoindex(device);
    /* The header carries a frame's unfinished checksum and segmentation along with it. */
    if (port < 0 || !address.sll_ifindex || setsockopt(port, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof on) ||
        setsockopt(port, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) ||
        bind(port, (struct sockaddr *)&address, sizeof address))
        err(1, "cannot open %s", device);
    return port;
}

int main(int argc, char **argv) {
    static char bytes[LONGEST];
    struct pollfd ports[MOST_PORTS];
    struct frame *first = NULL, **end = &first;
    int count = argc - 2;
    if (count < 2 || count > MOST_PORTS) errx(2, "give a delay, and 2 to %d devices", MOST_PORTS);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < count; i++) ports[i] = (struct pollfd){.fd = open_port(argv[2 + i]), .events = POLLIN};

    for (;;) {
        while (first && first->due <= milliseconds()) {
            struct frame *frame = first;
            for (int i = 0; i < count; i++)
                if (i != frame->port) send(ports[i].fd, frame->bytes, frame->len, 0);
            if (!(first = frame->next)) end = &first;
            free(frame);
        }
        poll(ports, count, first ? 1 : -1);
        for (int i = 0; i < count; i++)
            for (ssize_t len; (len = recv(ports[i].fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;) {
                if (!(*end = malloc(sizeof **end + len))) err(1, "cannot hold a frame");
                **end = (struct frame){.due = milliseconds() + atoi(argv[1]), .port = i, .len = len};
                memcpy((*end)->bytes, bytes, len);
                end = &(*end)->next;
            }
    }
}
