import { SIZES } from '../../../../contract/sizes.ts';
import { get, route } from '../../api.ts';
import { product } from '../../branding.ts';

/** A file as the API takes and gives it: `data` is base64. */
export interface FileData {
  name?: string;
  mediaType?: string;
  data: string;
}

export const ACCEPTED = 'image/jpeg,image/png,image/gif,image/webp,application/pdf,text/*,.txt,.csv,.md,.json';

const IMAGE = /^image\/(jpeg|png|gif|webp)$/;
/** A phone's photo is often over what the API takes. The model sees no more detail than `side` anyway. */
const PHOTO = { bytes: 3_500_000, longestSide: 8_000, side: 2_000 };

export const isImage = ({ mediaType = '' }: { mediaType?: string }): boolean => IMAGE.test(mediaType);

const bytesIn = ({ data }: FileData): number => (data.length * 3) / 4;

async function fitted(image: Blob): Promise<Blob> {
  const bitmap = await createImageBitmap(image);
  const longest = Math.max(bitmap.width, bitmap.height);
  if (image.size <= PHOTO.bytes && longest <= PHOTO.longestSide) return image;
  const scaled = (side: number) => Math.ceil(side * Math.min(1, PHOTO.side / longest));
  const canvas = new OffscreenCanvas(scaled(bitmap.width), scaled(bitmap.height));
  const context = canvas.getContext('2d') as OffscreenCanvasRenderingContext2D;
  // What is transparent would turn black in a JPEG.
  context.fillStyle = '#fff';
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: 'image/jpeg', quality: 0.85 });
}

const base64Of = (blob: Blob): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*?;base64,/, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/** Reads a file to go with `others`, or says in the customer's words why it cannot. */
export async function readFile(file: File, others: FileData[]): Promise<FileData | { problem: string }> {
  const { name } = file;
  if (others.length >= SIZES.filesPerMessage) return { problem: `A message can have ${SIZES.filesPerMessage} files.` };
  if (file.size === 0) return { problem: `${name} is empty.` };
  try {
    const blob = IMAGE.test(file.type) ? await fitted(file) : file;
    if (others.reduce((sum, other) => sum + bytesIn(other), blob.size) > product.fileBytes) {
      const limit = Number((product.fileBytes / 1024 / 1024).toPrecision(2));
      return { problem: `${name} is too large. A message can have ${limit} MB of files.` };
    }
    return { name, mediaType: blob.type, data: await base64Of(blob) };
  } catch {
    return { problem: `${name} cannot be read. Attach a picture, a PDF or a text file.` };
  }
}

/** A file that the backend gave by its address or id comes without `data`. */
export async function filesOfMessage(conversationId: string, cursor: number): Promise<Partial<FileData>[]> {
  const path = route`v1/conversations/${conversationId}/files/${String(cursor)}`;
  return (await get<{ files: Partial<FileData>[] }>(path)).files;
}

/** Only a picture keeps its type, so that no file can open as a page of this site. */
export function addressOf(file: FileData): string {
  const bytes = Uint8Array.from(atob(file.data), (character) => character.charCodeAt(0));
  return URL.createObjectURL(new Blob([bytes], { type: isImage(file) ? file.mediaType : 'application/octet-stream' }));
}
