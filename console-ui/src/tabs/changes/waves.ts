/** `hosts` in groups of the given sizes. */
export function inWaves<Host>(hosts: Host[], sizes: number[]): Host[][] {
  let end = 0;
  return sizes.map((size) => hosts.slice(end, (end += size)));
}
