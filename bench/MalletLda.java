import cc.mallet.topics.ParallelTopicModel;
import cc.mallet.topics.TopicInferencer;
import cc.mallet.types.*;
import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.logging.Level;
import java.util.stream.IntStream;

/**
 * Times MALLET's LDA for lda_peers.py, without the JVM's start or any reading and writing.
 * Arguments: folder, words, topics, alpha, beta, sweeps, threads. The folder holds train.txt and
 * perhaps new.txt, with one document of word ids a line. It receives counts.bin and mixtures.bin,
 * as big-endian float32.
 */
public class MalletLda {
    public static void main(String[] args) throws Exception {
        Path dir = Path.of(args[0]);
        int words = Integer.parseInt(args[1]), topics = Integer.parseInt(args[2]), threads = Integer.parseInt(args[6]);
        Alphabet alphabet = new Alphabet();
        for (int w = 0; w < words; w++) alphabet.lookupIndex("w" + w);
        InstanceList train = read(dir.resolve("train.txt"), alphabet);

        ParallelTopicModel.logger.setLevel(Level.OFF);
        ParallelTopicModel model = new ParallelTopicModel(topics, topics * Double.parseDouble(args[3]), Double.parseDouble(args[4]));
        model.setNumIterations(Integer.parseInt(args[5]));
        model.setNumThreads(threads);
        model.setRandomSeed(1);
        model.setOptimizeInterval(0);
        model.setTopicDisplay(0, 0);
        model.printLogLikelihood = false;
        long start = System.nanoTime();
        model.addInstances(train);
        model.estimate();
        double fit = (System.nanoTime() - start) / 1e9, infer = 0;

        double[][] counts = new double[words][topics];
        for (int w = 0; w < words; w++)
            for (int packed : model.typeTopicCounts[w]) counts[w][packed & model.topicMask] += packed >> model.topicBits;
        write(dir.resolve("counts.bin"), counts);

        if (Files.exists(dir.resolve("new.txt"))) {
            InstanceList docs = read(dir.resolve("new.txt"), alphabet);
            double[][] mixtures = new double[docs.size()][];
            start = System.nanoTime();
            // infer-topics has one thread; these are its default settings, on as many as the others get.
            IntStream.range(0, threads).parallel().forEach(thread -> {
                TopicInferencer inferencer = model.getInferencer();
                inferencer.setRandomSeed(1 + thread);
                for (int d = thread; d < mixtures.length; d += threads)
                    mixtures[d] = inferencer.getSampledDistribution(docs.get(d), 100, 10, 10);
            });
            infer = (System.nanoTime() - start) / 1e9;
            write(dir.resolve("mixtures.bin"), mixtures);
        }
        System.out.println("{\"fit\": " + fit + ", \"infer\": " + infer + "}");
    }

    static InstanceList read(Path path, Alphabet alphabet) throws IOException {
        InstanceList docs = new InstanceList(alphabet, null);
        for (String line : Files.readAllLines(path)) {
            int[] ids = Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray();
            docs.add(new Instance(new FeatureSequence(alphabet, ids), null, null, null));
        }
        return docs;
    }

    static void write(Path path, double[][] rows) throws IOException {
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(Files.newOutputStream(path)))) {
            for (double[] row : rows) for (double value : row) out.writeFloat((float) value);
        }
    }
}
