import { type Block, blocksOf, type Content, isMedia, isRecord } from '../../contract/content.ts';

/** An image or a document in a message. The API has no name for an image, and no type for a file given by id or URL. */
export interface AttachedFile {
  kind: 'image' | 'document';
  name?: string;
  mediaType?: string;
}

export const describeFile = ({ type, title, source }: Block): AttachedFile => ({
  kind: type === 'image' ? 'image' : 'document',
  ...(typeof title === 'string' && { name: title }),
  ...(isRecord(source) && typeof source.media_type === 'string' && { mediaType: source.media_type }),
});

export const filesIn = (content: Content): Block[] => blocksOf(content).filter(isMedia);
