/* What a Windows machine has and Wine lacks.
 *
 *   stand-in -G …        ssh.exe: prints the file ssh-G.txt of the user's profile
 *   stand-in agent PORT  the OpenSSH agent service: passes its pipe on to a loopback port
 *   stand-in proxy PORT  a ProxyCommand: joins its standard streams to a loopback port
 *   stand-in access NAME icacls: prints the owner and access list of a file, folder or pipe
 */
#include <winsock2.h>

#include <aclapi.h>
#include <sddl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES 16384

static SOCKET dial(const char *port) {
  WSADATA version;
  WSAStartup(MAKEWORD(2, 2), &version);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(port))};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  SOCKET peer = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(peer, (struct sockaddr *)&address, sizeof address) != 0) exit(1);
  return peer;
}

static BOOL pass_out(HANDLE from, SOCKET to) {
  char buffer[BUFFER_BYTES];
  DWORD length;
  return ReadFile(from, buffer, sizeof buffer, &length, NULL) && length > 0 && send(to, buffer, length, 0) > 0;
}

static BOOL pass_in(SOCKET from, HANDLE to) {
  char buffer[BUFFER_BYTES];
  DWORD written;
  int length = recv(from, buffer, sizeof buffer, 0);
  return length > 0 && WriteFile(to, buffer, length, &written, NULL);
}

static int print_options(void) {
  char path[MAX_PATH], buffer[BUFFER_BYTES];
  snprintf(path, sizeof path, "%s\\ssh-G.txt", getenv("USERPROFILE"));
  FILE *file = fopen(path, "rb");
  if (!file) return 1;
  /* Standard output is in text mode, so the lines end in CR LF. */
  fwrite(buffer, 1, fread(buffer, 1, sizeof buffer, file), stdout);
  return 0;
}

static HANDLE agent_pipe(void) {
  const char *name = "\\\\.\\pipe\\openssh-ssh-agent";
  return CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX, 0, PIPE_UNLIMITED_INSTANCES, BUFFER_BYTES, BUFFER_BYTES, 0, NULL);
}

/* A client writes each request at once, and the test's end of the port does the same with each answer. */
static int serve_agent(const char *port) {
  HANDLE next = agent_pipe();
  puts("listening");
  fflush(stdout);
  for (;;) {
    HANDLE client = next;
    ConnectNamedPipe(client, NULL);
    next = agent_pipe();
    SOCKET agent = dial(port);
    while (pass_out(client, agent) && pass_in(agent, client)) {}
    closesocket(agent);
    CloseHandle(client);
  }
}

static DWORD WINAPI send_input(void *peer) {
  while (pass_out(GetStdHandle(STD_INPUT_HANDLE), (SOCKET)peer)) {}
  exit(0);
}

static int serve_proxy(const char *port) {
  SOCKET peer = dial(port);
  CreateThread(NULL, 0, send_input, (void *)peer, 0, NULL);
  while (pass_in(peer, GetStdHandle(STD_OUTPUT_HANDLE))) {}
  return 0;
}

static int print_access(const char *name) {
  const SECURITY_INFORMATION parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
  HANDLE object = CreateFileA(name, GENERIC_READ, 7, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
  PSECURITY_DESCRIPTOR descriptor;
  char *text;
  if (GetSecurityInfo(object, SE_KERNEL_OBJECT, parts, NULL, NULL, NULL, NULL, &descriptor) != 0) return 1;
  if (!ConvertSecurityDescriptorToStringSecurityDescriptorA(descriptor, SDDL_REVISION_1, parts, &text, NULL)) return 1;
  puts(text);
  return 0;
}

int main(int count, char **words) {
  if (count < 3) return 2;
  if (strcmp(words[1], "-G") == 0) return print_options();
  if (strcmp(words[1], "agent") == 0) return serve_agent(words[2]);
  if (strcmp(words[1], "proxy") == 0) return serve_proxy(words[2]);
  if (strcmp(words[1], "access") == 0) return print_access(words[2]);
  return 2;
}
