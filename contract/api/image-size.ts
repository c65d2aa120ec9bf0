/** A JPEG's size is in its first frame header, which follows segments of any length. */
function jpegSides(bytes: Buffer): number[] {
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; at += 2 + bytes.readUInt16BE(at + 2)) {
    const marker = bytes.readUInt8(at + 1);
    const isFrame = marker >= 0xc0 && marker <= 0xcf && ![0xc4, 0xc8, 0xcc].includes(marker);
    // The header's length follows from its number of components. A test's made-up bytes must not pass for one.
    const isWhole = bytes.readUInt16BE(at + 2) === 8 + 3 * (bytes[at + 9] ?? 0);
    if (isFrame && isWhole) return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
  }
  return [];
}

function webpSides(bytes: Buffer): number[] {
  const format = bytes.toString('latin1', 12, 16);
  if (format === 'VP8X') return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (format === 'VP8 ') return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  if (format !== 'VP8L') return [];
  const packed = bytes.readUInt32LE(21);
  return [(packed & 0x3fff) + 1, ((packed >> 14) & 0x3fff) + 1];
}

const SIDES = new Map<unknown, (bytes: Buffer) => number[]>([
  [
    'image/png',
    (bytes) => (bytes.toString('latin1', 12, 16) === 'IHDR' ? [16, 20].map((at) => bytes.readUInt32BE(at)) : []),
  ],
  [
    'image/gif',
    (bytes) => (/^GIF8[79]a/.test(bytes.toString('latin1', 0, 6)) ? [6, 8].map((at) => bytes.readUInt16LE(at)) : []),
  ],
  ['image/jpeg', jpegSides],
  ['image/webp', webpSides],
]);

const HEADER_CHARACTERS = 256 * 1024;

/** In pixels, from an image's header. Zero if the header does not say. */
export function longestSide(mediaType: unknown, base64: string): number {
  const header = Buffer.concat([Buffer.from(base64.slice(0, HEADER_CHARACTERS), 'base64'), Buffer.alloc(32)]);
  return Math.max(0, ...(SIDES.get(mediaType)?.(header) ?? []));
}
