/** A JPEG's size is in its first frame header, which follows segments of any length. */
function jpegSides(bytes: Buffer): number[] {
  for (let at = 2; at + 9 <= bytes.length; at += 2 + bytes.readUInt16BE(at + 2)) {
    const marker = bytes.readUInt8(at + 1);
    const isFrame = marker >= 0xc0 && marker <= 0xcf && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (isFrame) return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
  }
  return [];
}

function webpSides(bytes: Buffer): number[] {
  const format = bytes.toString('latin1', 12, 16);
  if (format === 'VP8X') return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (format === 'VP8 ') return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  const packed = bytes.readUInt32LE(21);
  return [(packed & 0x3fff) + 1, ((packed >> 14) & 0x3fff) + 1];
}

const SIDES = new Map<unknown, (bytes: Buffer) => number[]>([
  [
    'image/png',
    (bytes) => (bytes.toString('latin1', 12, 16) === 'IHDR' ? [16, 20].map((at) => bytes.readUInt32BE(at)) : []),
  ],
  ['image/gif', (bytes) => [bytes.readUInt16LE(6), bytes.readUInt16LE(8)]],
  ['image/jpeg', jpegSides],
  ['image/webp', webpSides],
]);

const HEADER_CHARACTERS = 256 * 1024;

/** In pixels, from an image's header. Zero if the header does not say. */
export function longestSide(mediaType: unknown, base64: string): number {
  const header = Buffer.concat([Buffer.from(base64.slice(0, HEADER_CHARACTERS), 'base64'), Buffer.alloc(32)]);
  return Math.max(0, ...(SIDES.get(mediaType)?.(header) ?? []));
}
